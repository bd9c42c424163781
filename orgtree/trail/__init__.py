"""Reading the audit trail, sealing it into a keyed hash chain, checking it, and dropping old events from it."""
