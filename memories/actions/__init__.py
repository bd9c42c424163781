"""What callers do with memories. Each action asks the policy, and runs in one transaction with its event."""
