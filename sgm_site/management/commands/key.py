from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import OperationalError

from orgtree.callers import command_actor
from orgtree.digests import key_id, secret_keys
from orgtree.management.base import ActionCommand
from orgtree.models import RetiredKey
from sgm_site.backups.keeping import hand_over
from sgm_site.installation import secret_keys as stored
from sgm_site.installation.key_check import register_key, retire
from sgm_site.models import KeyCheck

VERBS = {
    "rotate": "sign with a new key from now on; earlier ones still verify",
    "list": "show each key's id, and whether it is still needed",
    "retire": "move all that depends on old keys to the current one, so that they can be destroyed",
}
STEPS = """The key comes from SGM_SECRET_KEY, so nothing has changed yet. The line on standard output is a new key.
1. Give it to every process as SGM_NEXT_SECRET_KEY, restarting them one by one.
2. Then make it SGM_SECRET_KEY, put the present key first in SGM_OLD_SECRET_KEYS, and restart them again.
If you can stop all processes at once, skip step 1."""


class Command(ActionCommand):
    help = "Change the secret key, or retire old ones."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        for name, summary in VERBS.items():
            verbs.add_parser(name, help=summary)

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        {"rotate": self._rotate, "list": self._list, "retire": self._retire}[verb]()

    def _rotate(self) -> None:
        if stored.are_in_environment():
            self.stdout.write(stored.new_key())
            self.stderr.write(STEPS, style_func=str)
            return
        stored.rotate(settings.HOME)
        with suppress(OperationalError):  # while SGM is stopped, it is left to the next connection
            register_key()
        self.stdout.write(
            f"Key {_short(secret_keys()[0])} signs from now on, in running processes too, and earlier keys still "
            "verify. Take a new backup. `sgm key retire` ends the earlier keys."
        )

    def _list(self) -> None:
        keys, needed = stored.read(settings.HOME), set(KeyCheck.objects.values_list("digest", flat=True))
        retired = dict(RetiredKey.objects.order_by("-retired_at").values_list("id", "retired_at"))
        self.stdout.write(f"{_short(keys.current)}  signs")
        for key in keys.next:
            self.stdout.write(f"{_short(key)}  next: verifies")
        for key in keys.old:
            is_spare = key_id(key) in retired and key_id(key) not in needed
            state = "retired, but verifies until it is removed" if is_spare else "old: verifies, and is needed"
            self.stdout.write(f"{_short(key)}  {state}")
            retired.pop(key_id(key), None)
        for digest, at in retired.items():
            self.stdout.write(f"{digest[:8]}  retired on {at:%F}")

    def _retire(self) -> None:
        keys = stored.read(settings.HOME)
        if keys.next:
            raise CommandError("SGM_NEXT_SECRET_KEY is set. Finish that rotation on every server first.")
        if not keys.old:
            self.stdout.write("There is no old key to retire.")
            return
        if broken := retire(command_actor(), keys.old):
            self.stderr.write(f"Seals that no key verifies were left as they are: {broken}. See `sgm audit verify`.")
        hand_over(keys)
        if stored.are_in_environment():
            last_step = "Remove SGM_OLD_SECRET_KEYS from every process; until then those keys still verify."
        else:
            stored.forget(settings.HOME, keys.old)
            last_step = "The home no longer holds them, and people must sign in again."
        self.stdout.write(f"Retired {', '.join(map(_short, keys.old))}. {last_step}")


def _short(key: str) -> str:
    return key_id(key)[:8]
