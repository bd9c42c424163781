"""The SQL that stores and removes memories. It decides nothing, and runs inside an action's transaction."""
