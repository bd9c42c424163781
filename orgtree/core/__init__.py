"""What every subject shares: callers, errors, entering a tenant, recording events, and the API's input rules."""
