"""Prometheus metrics, for whoever has the metrics token. No label or value holds anything of a tenant's."""

import hmac
import os
import shutil
from collections.abc import Hashable, Iterator
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from memories.storage.backlog import backlog_summary
from memories.storage.chores import count_by_kind
from orgtree.acting.audit import denial_recorded
from orgtree.acting.endings import seconds_unwritten
from orgtree.api.errors import error_response
from orgtree.errors import Unauthenticated
from orgtree.storage.shards import servers_down
from sgm_site.monitoring.database import ask_in_time, why_not_writable

METHODS = {"GET", "HEAD", "POST", "PATCH", "DELETE"}
SPARE_BYTES = 2**20

_requests = Histogram(
    "sgm_request_seconds",
    "Time to answer an HTTP request.",
    ["method", "route", "status"],
    buckets=[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
    registry=None,
)
_denials = Counter("sgm_denials", "Denials written to an audit trail.", ["action"], registry=None)
_begun: set[Hashable] = set()


def observe_request(method: str, route: str, status: int, seconds: float) -> None:
    labels = (method if method in METHODS else "other", route, status)
    if _has_room(labels):
        _requests.labels(*labels).observe(seconds)


@receiver(denial_recorded)
def _count_denial(action: str, **kwargs: Any) -> None:
    if _has_room(action):
        _denials.labels(action).inc()


def _has_room(series: Hashable) -> bool:
    """A new series takes a page of a mapped file. On a full disk that would kill the process."""
    if series not in _begun:
        folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
        if folder and shutil.disk_usage(folder).free < SPARE_BYTES:
            return False
        _begun.add(series)
    return True


class _Backlog(Collector):
    def collect(self) -> Iterator[Metric]:
        try:
            backlog, chores, ledger_lag, obstacle, down = ask_in_time(
                "metrics",
                lambda: (backlog_summary(), count_by_kind(), seconds_unwritten(), why_not_writable(), servers_down()),
            )
        except DatabaseError:
            backlog = None
        yield GaugeMetricFamily("sgm_database_up", "1 if PostgreSQL answers.", backlog is not None)
        writable = backlog is not None and not obstacle
        yield GaugeMetricFamily("sgm_database_writable", "1 if it can store a commit.", writable)
        if backlog is not None:
            yield GaugeMetricFamily("sgm_citus_workers_down", "Citus workers whose tenants get a 503.", len(down))
            yield GaugeMetricFamily("sgm_backlog_memories", "Memories that wait to be embedded.", backlog.waiting)
            yield GaugeMetricFamily("sgm_backlog_failing", "Those that failed when last tried.", backlog.failing)
            yield GaugeMetricFamily("sgm_backlog_age_seconds", "The longest wait so far.", backlog.age_seconds)
            yield GaugeMetricFamily("sgm_unlinked_memories", "Memories that wait to be linked.", chores["link"])
            yield GaugeMetricFamily("sgm_stale_terms_memories", "Those with old or unfinished terms.", chores["terms"])
            yield GaugeMetricFamily("sgm_ledger_lag_seconds", "The age of what is in no ledger yet.", ledger_lag)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    expected = f"Bearer {settings.SGM_METRICS_TOKEN}"
    if not settings.SGM_METRICS_TOKEN or not hmac.compare_digest(
        request.headers.get("Authorization", "").encode(), expected.encode()
    ):
        return error_response(Unauthenticated())
    registry = CollectorRegistry()
    registry.register(_Backlog())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # `sgm web` sets it, so that one scrape covers all its processes
        MultiProcessCollector(registry)
    else:
        registry.register(_requests)
        registry.register(_denials)
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
