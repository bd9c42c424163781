from shlex import quote
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from memories.actions import switch_model
from memories.embedding import serving
from memories.embedding.encoders import ModelUnavailable, load_encoder, prepare
from memories.embedding.names import PREFIXES, ModelName
from memories.models import EmbeddingModel, PendingEmbedding
from orgtree.callers import command_actor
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
        change.add_argument("--query-prefix", help="put before each query, in place of the model's own prompt")
        change.add_argument("--passage-prefix", help="put before each memory, in place of the model's own prompt")
        change.add_argument(
            "--allow-failed", action="store_true", help="use the model even if it could not embed some memories"
        )

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        try:
            if verb == "show":
                self._show()
            elif verb == "prepare":
                self._prepare(options["reranker"])
            else:
                given = {name: options[name] for name in PREFIXES if options[name] is not None}
                name = str(ModelName.parse(options["name"])._replace(**given))
                self._switch(serving.model_name(name), options["allow_failed"])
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
            self.stderr.write(
                f"This database uses {active}. To change to {wanted}, run: sgm model switch {quote(wanted)}"
            )
        load_encoder(active, settings.SGM_MODEL_CACHE)  # which calibrates it too
        if with_reranker:
            prepare(settings.SGM_RERANK_MODEL, settings.SGM_MODEL_CACHE, "reranker")

    def _switch(self, name: str, allow_failed: bool) -> None:
        manifest = load_encoder(name, settings.SGM_MODEL_CACHE).manifest  # nothing changes unless it loads
        if model := switch_model.begin(name):
            with tqdm(desc="Embedding", unit=" memories", mininterval=1) as progress:
                for left in switch_model.fill(model):
                    progress.total = progress.total or left
                    progress.update(progress.total - left - progress.n)
            self._activate(model, allow_failed)
        switch_model.drop_retired()
        self.stdout.write(f"Recall uses {name} ({manifest.dimensions} dimensions).")
        self.stdout.write(
            f"Its query prefix is {manifest.query_prefix!r}, and its passage prefix {manifest.passage_prefix!r}."
        )

    def _activate(self, model: EmbeddingModel, allow_failed: bool) -> None:
        try:
            if not switch_model.activate(model, command_actor(), allow_failed):
                raise CommandError("Another change of model has replaced this one.")
        except switch_model.SomeFailed as error:
            causes = ", ".join(f"{count:,} with {cause}" for cause, count in error.failures.most_common())
            raise CommandError(
                f"Some memories could not be embedded ({causes}), so recall still uses {serving.active_model().name}. "
                "Run this again to retry them. With --allow-failed it switches anyway, and they are found by keyword "
                "until a retry succeeds."
            ) from None
