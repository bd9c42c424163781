"""Who may sign in to the console, in which role."""
