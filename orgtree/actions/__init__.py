"""The control plane. Each action takes a caller, checks its role, and runs in one transaction with its event."""
