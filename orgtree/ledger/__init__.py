"""Ending again, after a restore, what the ledger says was ended. Each step is safe to repeat."""
