"""All of this app's hand-written SQL. It decides nothing, and answers with typed rows."""
