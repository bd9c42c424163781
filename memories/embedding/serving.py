"""This process's loaded models."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from django.conf import settings

from memories.embedding.encoders import Encoder, ModelUnavailable, is_prepared, load_encoder
from memories.embedding.names import ModelName
from memories.embedding.reranker import load_reranker
from memories.models import EmbeddingModel

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30
RERANKER_PATIENCE_SECONDS = 1

Model = TypeVar("Model")


class _Loaded(Generic[Model]):
    """Loads a model once. Gives None while it cannot be loaded, and tries again after a pause.

    While one thread loads it, others wait no longer than `patience` seconds, if that is given.
    """

    def __init__(self, load: Callable[[str, Path], Model], patience: float = -1) -> None:
        self._load, self._patience = load, patience
        self._models: dict[str, Model] = {}
        self._retry_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def __call__(self, name: str) -> Model | None:
        if model := self._models.get(name):
            return model
        if not self._lock.acquire(timeout=self._patience):
            return None
        try:
            if name not in self._models and time.monotonic() >= self._retry_at.get(name, 0):
                # A change of model needs the old one and the new one; any before them can go.
                latest = dict(list(self._models.items())[-1:])
                self._models = latest | {name: self._load(name, settings.SGM_MODEL_CACHE)}
        except ModelUnavailable as error:
            self._retry_at[name] = time.monotonic() + RETRY_SECONDS
            logger.warning("%s", error)
        finally:
            self._lock.release()
        return self._models.get(name)

    def latest(self) -> Model | None:
        return next(reversed(self._models.values()), None)

    def has(self, name: str) -> bool:
        return name in self._models


encoder = _Loaded(load_encoder)
reranker = _Loaded(load_reranker, RERANKER_PATIENCE_SECONDS)
_preparing = threading.Lock()


class QueryVector:
    """Starts on a query's vector at once, on another thread, while the recall talks to PostgreSQL."""

    _thread = ThreadPoolExecutor(1, thread_name_prefix="query")

    def __init__(self, query: str) -> None:
        self.query = query
        self._guess = encoder.latest()  # which model is in use is among the things that PostgreSQL will say
        self._early = self._thread.submit(self._guess.encode_query, query) if self._guess else None
        self._made: np.ndarray | None = None

    def by(self, model: Encoder) -> np.ndarray:
        if self._made is None:
            early = self._early if self._early and not self._early.cancel() and model is self._guess else None
            self._made = early.result() if early else model.encode_query(self.query)
        return self._made


def ready_encoder(name: str) -> Encoder | None:
    """For a request, which must not wait for a download: that happens in the background."""
    if encoder.has(name) or is_prepared(name, settings.SGM_MODEL_CACHE):
        return encoder(name)
    if _preparing.acquire(blocking=False):
        threading.Thread(target=_prepare, args=[name], daemon=True).start()
    return None


def _prepare(name: str) -> None:
    try:
        encoder(name)
    finally:
        _preparing.release()


def active_model() -> EmbeddingModel:
    return EmbeddingModel.objects.get(state=EmbeddingModel.State.ACTIVE)


def model_name(given: str) -> str:
    """A hub name as it is, and a folder by its full path, since every process has its own current folder."""
    name = ModelName.parse(given)
    folder = Path(name.source).expanduser()
    return str(name._replace(source=str(folder.resolve())) if folder.is_dir() else name)


def choose_first_model(apps: Any = None, **kwargs: Any) -> None:
    """Receives `post_migrate`. The setting picks a new database's model; after that, the database decides."""
    if apps is None or "memories" in apps.app_configs:
        name = model_name(settings.SGM_EMBEDDING_MODEL)
        EmbeddingModel.objects.get_or_create(state=EmbeddingModel.State.ACTIVE, defaults={"name": name})
