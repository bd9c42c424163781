"""The pages by which people get in, and those that set up how."""
