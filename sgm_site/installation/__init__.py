"""Setting SGM up: the home folder, the database, the checks at start-up, the demo and examples for clients."""
