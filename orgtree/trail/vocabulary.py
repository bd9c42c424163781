"""Every action that an event can have. Stored events keep theirs, so none may be taken out."""

_VERBS = {
    "": "activity apply authenticate briefing browse census commit context erase expire export history import insights "
    "links move peers pin read recall renew restore retract similar values",
    "access": "explain",
    "account": "password recover second_factor sign_in sign_out",
    "audit": "dismiss drop export head list verify",
    "caps": "change",
    "erase": "dry_run",
    "export": "read",
    "grant": "change create delete list read",
    "group": "allow list map unmap",
    "import": "dry_run upload",
    "insight": "settle undo",
    "key": "list retire",
    "ledger": "replay",
    "model": "switch",
    "namespace": "change expire list",
    "node": "change create delete list preview read",
    "person": "add change invite list read remove uninvite",
    "proposal": "approve create list reject",
    "project": "list",
    "settings": "change read",
    "tenant": "create delete resume suspend",
    "token": "change create delete list read revoke rotate",
    "user": "list",
}
ACTIONS = sorted(f"{subject}.{verb}".lstrip(".") for subject, verbs in _VERBS.items() for verb in verbs.split())

# What reading an event raises if its details do not fit its action.
MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
