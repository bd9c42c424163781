"""The steps of a recall that need the database or a model. `actions/recall.py` takes them in order."""
