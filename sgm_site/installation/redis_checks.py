"""Whether SGM can use a Redis, and whether a worker is there."""

import contextlib
import threading
from collections.abc import Iterator

import redis
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

from orgtree.redis_address import RedisAddress
from sgm_site.installation.home import SetupError

CLUSTER = "REDIS_URL names a Redis in cluster mode, which Celery's queue cannot use. Give one server, or sentinels."
WORKER_KEY, BEAT_SECONDS, SEEN_SECONDS = "sgm:worker", 2, 10


def _client(url: str) -> redis.Redis:
    return RedisAddress.parse(url).client(timeout=1)


def is_cluster(url: str) -> bool:
    """False if it does not answer. It tries what a cluster refuses, since hosted services may hide INFO."""
    try:
        with _client(url) as client:
            client.exists("sgm:a", "sgm:b")  # in two slots
    except (AskError, ClusterCrossSlotError, ClusterDownError):
        return True
    except redis.RedisError as error:
        return "cluster mode" in str(error)  # to SELECT, of any database but 0
    return False


def refuse_cluster(url: str) -> None:
    if is_cluster(url):
        raise SetupError(CLUSTER)


@contextlib.contextmanager
def as_worker(url: str) -> Iterator[None]:
    """Within it, `has_worker` is true on every machine."""
    over = threading.Event()

    def beat() -> None:
        with _client(url) as client:
            while not over.is_set():
                with contextlib.suppress(redis.RedisError):
                    client.set(WORKER_KEY, 1, ex=SEEN_SECONDS)
                over.wait(BEAT_SECONDS)
            with contextlib.suppress(redis.RedisError):
                client.delete(WORKER_KEY)  # any other worker soon sets it again

    thread = threading.Thread(target=beat, name="presence", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def has_worker(url: str) -> bool:
    with contextlib.suppress(redis.RedisError), _client(url) as client:
        return bool(client.exists(WORKER_KEY))
    return False
