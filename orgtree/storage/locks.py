import pglock


def lock_until_commit(name: str) -> None:
    """Waits for the named lock. It ends with the transaction, so it is safe behind PgBouncer."""
    # Without Raise, pglock turns a time-out or a lost connection into a return value.
    pglock.advisory(f"sgm {name}", xact=True, side_effect=pglock.Raise).acquire()
