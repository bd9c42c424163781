"""OAuth for /mcp. django-oauth-toolkit speaks the protocol; this package ties each consent to an agent token."""
