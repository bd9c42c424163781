"""What surrounds every action: its tenant, its transaction, its event, and the last look at its caller's rights."""
