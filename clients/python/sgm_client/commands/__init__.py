"""The commands that a person types. Each gives its exit status, or raises a `Failure`."""
