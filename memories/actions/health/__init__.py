"""The health of what agents know: conflicts, duplicates, what is unused and what is missing; and mending it."""
