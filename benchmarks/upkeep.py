"""What redaction, keyword terms, idle sweeps, sealing, verifying and dropping events cost, and how each grows."""

import os
import random
import subprocess
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import django

from memories import limits
from memories.places import NamedPlace
from memories.redaction.formats import _BY_SIGN
from memories.redaction.redactor import Redactor, redact
from memories.search.terms import memory_terms
from sgm_site.commands.up import SGM
from sgm_site.embedded.postgres import start_postgres
from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home

TENANTS = 1000
EVENTS = (10_000, 100_000)
NOTE = "We deploy via staging-<sha>, never :latest. Ann owns the release checklist; ask her before Friday's freeze."
KEY = "-----BEGIN " + "PRIVATE KEY-----"
OLD_READS = """
    INSERT INTO orgtree_event (tenant_id, id, at, actor_kind, actor_id, actor_name, action, outcome, reason,
                               namespaces, user_digests, memory_ids, detail, lasting)
    SELECT %(tenant)s, uuidv7('-500 days'), clock_timestamp() - interval '500 days', 'token', 'id', 'bot', 'recall',
        'allowed', '', '{workspace:a}', '{}',
        ARRAY(SELECT md5((n %% 997 + i)::text)::uuid FROM generate_series(1, 10) i),
        '{"home": "workspace:a", "mode": "hybrid"}', false
    FROM generate_series(1, %(events)s::int) n
"""


def best(job: Callable[[], object], runs: int = 3) -> float:
    return min(timeit.repeat(job, number=1, repeat=runs))


def measure_redaction() -> None:
    for name, text in (("a note", NOTE), ("a note with a URL", f"{NOTE} https://x.test:8443/a?b=c")):
        print(f"redact {name} of {len(text)} characters: {best(partial(redact, text), 1000) * 1e6:.1f} µs")
    signs = [sign for sign, _ in _BY_SIGN]
    starts = [*signs, "://a:", "://a:/", "eyJaaaaaaaaa.eyJ", "secret_access_key", KEY, f"{KEY}\n", f"{KEY}\nVersion: "]
    starts += ["ghs_1_", "ghs_a_eyJ", "glcbt-eyJ", "hooks.slack.com/workflows/", "discord.com/api/webhooks/1/"]
    starts += [
        "://a:b@",
        "password=",
        "password: ",
        'password="',
        'password=\\"',
        "password=a(",
        "password=$",
        "token=",
    ]
    starts += ["PASSWORD=a;", "--password ", "<password>", "Authorization: Bearer ", "curl ", "curl -u ", "mysql -p"]
    fillers = ("", "a", "A1", "-", "_", " ", "\\", "@", ":", ".", "1", "Key", "x", "a ", "*")
    shapes = [("", start + filler) for start in starts for filler in fillers]
    shapes += [(start, filler) for start in [*starts, " ".join(signs) + " "] for filler in fillers[1:]]

    def seconds(shape: tuple[str, str], length: int = limits.CONTENT) -> float:
        return best(partial(redact, (shape[0] + shape[1] * length)[:length]), 2)

    worst = max(shapes, key=seconds)
    whole, quarter = seconds(worst), seconds(worst, limits.CONTENT // 4)
    print(f"the slowest of {len(shapes)} hostile texts at the limit: {whole * 1e3:.0f} ms, {whole / quarter:.1f} times")
    print(f"  a quarter of it; ordinary text at the limit: {seconds(('', NOTE)) * 1e3:.1f} ms")

    def of_fields(count: int) -> float:
        metadata = {"signs": " ".join(signs)} | {f"a://b:{number}@c": "a" for number in range(count)}
        return best(partial(Redactor().metadata, metadata), 2)

    whole, quarter = of_fields(600), of_fields(150)
    print(f"metadata whose 600 names are secrets: {whole * 1e3:.0f} ms, {whole / quarter:.1f} times a quarter of them")


def measure_terms() -> None:
    def seconds(unit: str, length: int = limits.CONTENT) -> float:
        return best(partial(memory_terms, unit * (length // len(unit)) + "1z"), 2)

    worst = max(
        ("1", "1,", "123,", "12,", "1.", "a1", "a", "IT ", "A", "a/", "f-", "\u0627\u0644", "\u0661"), key=seconds
    )
    whole, quarter = seconds(worst), seconds(worst, limits.CONTENT // 4)
    print(f"terms of the slowest long run at the limit: {whole * 1e3:.0f} ms, {whole / quarter:.1f} times a quarter")


def measure_scripts(length: int = limits.CONTENT) -> None:
    """A commit of the longest text. The English is this manual; the other scripts' characters are drawn at random."""
    from memories.actions.commit import commit
    from memories.actions.drafts import Draft
    from orgtree.callers import SYSTEM, administrator
    from orgtree.tenants.actions import create_tenant

    caller, draw = administrator(create_tenant(SYSTEM, "scripts"), SYSTEM), random.Random(0).choices
    pages = sorted(Path(__file__).parents[1].glob("docs/**/*.md"))
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)

    def seconds(texts: list[str]) -> float:
        return min(best(partial(commit, caller, [Draft(text, NamedPlace("bench:scripts"))]), 1) for text in texts)

    english = seconds([manual[start:][:length] for start in range(3)])
    print(f"a commit of {length:,} characters of English: {english * 1e3:.0f} ms")
    for name, first, count in (("ideographs", 0x4E00, 3000), ("ideographs", 0x4E00, 20_900), ("Hangul", 0xAC00, 2000)):
        texts = ["".join(map(chr, draw(range(first, first + count), k=length))) for _ in range(3)]
        print(f"  of {count:,} different {name}: {seconds(texts) / english:.1f} times that")


def measure_database() -> None:
    from orgtree.acting.tenancy import tenant_transaction
    from orgtree.callers import SYSTEM
    from orgtree.storage.sql import execute
    from orgtree.tenants.actions import create_tenant
    from orgtree.trail import sealing, verifying
    from sgm_site.sweeps import SWEEPS

    tenant_ids = [create_tenant(SYSTEM, f"tenant-{number}").pk for number in range(TENANTS)]
    for tenant_id, events in zip(tenant_ids, EVENTS, strict=False):
        with tenant_transaction(tenant_id):
            execute(OLD_READS, tenant=tenant_id, events=events)
        sealed = best(partial(sealing.seal_all, tenant_id), 1)
        verified = best(partial(verifying.check, tenant_id), 1)
        tracemalloc.start()
        verdict = verifying.check(tenant_id)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        started = time.perf_counter()
        while sealing.drop_batch(tenant_id):
            pass
        dropped = time.perf_counter() - started
        print(f"{events:,} events: seal {sealed:.2f} s, verify {verified:.2f} s in {peak / 1e6:.1f} MB,", end=" ")
        print(f"drop {dropped:.2f} s\n  {verdict}\n  {verifying.check(tenant_id)}")
    print(f"a seal for each of {TENANTS:,} tenants: {best(lambda: list(map(sealing.seal_all, tenant_ids)), 1):.1f} s")
    for sweep in ("expiry", "seals", "old events"):
        print(f"{sweep} with nothing to do in {TENANTS:,} tenants: {best(SWEEPS[sweep].run, 5) * 1e3:.0f} ms")


def main() -> None:
    measure_redaction()
    measure_terms()
    # No worker and no beat, which would do the work that is being timed.
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder, Supervisor(Home(Path(folder))) as supervisor:
        os.environ.update(SGM_HOME=folder, DJANGO_SETTINGS_MODULE="sgm_site.settings", DATABASE_URL="")
        start_postgres(supervisor)
        subprocess.run([*SGM, "migrate", "--verbosity=0"], check=True)
        django.setup()
        measure_database()
        measure_scripts()


if __name__ == "__main__":
    main()
