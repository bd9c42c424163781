from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from memories.actions import switch_model
from memories.embedding import serving
from memories.embedding.encoders import ModelUnavailable, load_encoder, prepare
from memories.models import EmbeddingModel, PendingEmbedding
from orgtree.core.callers import command_actor
from orgtree.management.base import ActionCommand


class Command(ActionCommand):
    help = "Download, show or change the embedding model."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("show", help="print the model in use and how many memories wait for it")
        ready = verbs.add_parser(
            "prepare", help="download, export and calibrate the model in use, if that is not done yet"
        )
        ready.add_argument("--reranker", action="store_true", help="the reranker too")
        change = verbs.add_parser("switch", help="embed everything with another model, then use it; resumable")
        change.add_argument("name", help="a sentence-transformers model, by hub name or folder")

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        try:
            if verb == "show":
                self._show()
            elif verb == "prepare":
                self._prepare(options["reranker"])
            else:
                self._switch(serving.model_name(options["name"]))
        except ModelUnavailable as error:
            raise CommandError(str(error)) from None

    def _show(self) -> None:
        for model in EmbeddingModel.objects.order_by("id"):
            waiting = PendingEmbedding.objects.filter(model=model)
            failing = waiting.exclude(failure="").count()
            self.stdout.write(f"{model.state}: {model.name} ({waiting.count()} waiting, {failing} failing)")

    def _prepare(self, with_reranker: bool) -> None:
        active, wanted = serving.active_model().name, serving.model_name(settings.SGM_EMBEDDING_MODEL)
        if wanted not in (active, settings.SGM_DEFAULT_EMBEDDING_MODEL):
            self.stderr.write(f"This database uses {active}. To change to {wanted}, run: sgm model switch {wanted}")
        load_encoder(active, settings.SGM_MODEL_CACHE)  # which calibrates it too
        if with_reranker:
            prepare(settings.SGM_RERANK_MODEL, settings.SGM_MODEL_CACHE, "reranker")

    def _switch(self, name: str) -> None:
        dimensions = load_encoder(name, settings.SGM_MODEL_CACHE).dimensions  # nothing changes unless it loads
        if model := switch_model.begin(name):
            with tqdm(desc="Embedding", unit=" memories", mininterval=1) as progress:
                for left in switch_model.fill(model):
                    progress.total = progress.total or left
                    progress.update(progress.total - left - progress.n)
            if not switch_model.activate(model, command_actor()):
                raise CommandError("Another change of model has replaced this one.")
        switch_model.drop_retired()
        self.stdout.write(f"Recall uses {name} ({dimensions} dimensions).")
