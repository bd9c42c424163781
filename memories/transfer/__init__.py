"""Memories in and out: the export, and importing it and other files. docs/internals/formats.md has the formats."""
