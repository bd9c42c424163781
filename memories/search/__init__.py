"""Ranking, as pure functions: nothing here touches the database or a model."""
