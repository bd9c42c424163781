"""Creating, suspending and deleting tenants, and their settings."""
