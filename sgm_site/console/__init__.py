"""The web console: a door for people, in the Django admin. docs/internals/console.md says how to add a page."""
