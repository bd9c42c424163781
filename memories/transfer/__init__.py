"""Memories in and out: the export, and importing it and other files. docs/import-export.md has the formats."""
