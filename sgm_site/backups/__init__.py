"""Backups, and the ledger: a signed copy, outside the database, of what a restore must not bring back."""
