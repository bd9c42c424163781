"""Issuing tokens, and turning one into a caller."""
