"""Setting SGM up: the home folder, the database, the secret keys, the demo and examples for clients."""
