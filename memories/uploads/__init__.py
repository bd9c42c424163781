"""Imports of uploaded files, which wait in PostgreSQL for a worker, since servers and workers share no disk."""
