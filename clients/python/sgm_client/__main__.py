import sys
from pathlib import Path

if not __package__:  # run by its path, as agents do
    # First, so that this copy is the one found; then last, so that nothing beside it hides the standard library.
    sys.path.insert(0, str(Path(__file__).parents[1]))
    import sgm_client  # noqa: F401

    sys.path.append(sys.path.pop(0))

from sgm_client.cli import main

main()
