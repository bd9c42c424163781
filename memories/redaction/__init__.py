"""Finding credentials in what a caller stores, and replacing them. Pure functions."""
