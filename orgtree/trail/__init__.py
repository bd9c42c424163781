"""Sealing the audit trail into a keyed hash chain, checking it, and dropping old events from it."""
