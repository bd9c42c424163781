"""Coding agents: `hook.py` answers their events, and `wiring.py` edits their settings."""
