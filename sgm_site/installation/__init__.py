"""The home folder, setting up a database, and the checks at start-up."""
