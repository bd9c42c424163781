"""Commands that run without Django set up. Each module has `add_arguments(parser)` and `run(options)`."""
