"""The export process: `python -m memories.embedding.export KIND NAME FOLDER` fills the folder with a prepared model."""

import logging
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer

from memories.embedding import graph, runtime
from memories.embedding.manifest import FAILURE_FILE, GRAPH_FILE, ORIGINAL_FOLDER, TOKENIZER_FILE, Manifest

MIN_AGREEMENT = 0.97
MAX_WINDOW = 512

# Of many lengths, since tracing can freeze the example's length into a graph.
SAMPLES = (
    "Where is the spare key?",
    "invoice",
    "The spare key is under the blue flowerpot by the back door.",
    "Build 7.2-rc1 fails with ERR_42 when the linker runs out of memory.",
    "Die Inventur im Lager findet am Freitagnachmittag statt.",
    "Maria prefers short answers, and wants invoices sent on the first working day of each month.",
    "The nightly backup finished late because the storage node was being replaced. " * 12,
)


def export_encoder(name: str, folder: Path) -> Manifest:
    model = SentenceTransformer(name, device="cpu").float()
    tokenizer = _save_tokenizer(model, folder)
    query_prefix, passage_prefix = prefixes(name, model.prompts)
    cases = [(prefix, text) for prefix in {query_prefix, passage_prefix} for text in SAMPLES]
    expected = [model.encode(text, prompt=prefix, normalize_embeddings=True) for prefix, text in cases]
    manifest = Manifest(name, _window(model), len(expected[0]), query_prefix, passage_prefix)

    def least_cosine() -> float:
        embed = runtime.exported_embedder(folder, tokenizer, manifest.window)
        actual = np.array([embed(*case) for case in cases])
        return float(np.min(np.sum(actual * expected, axis=1) / np.linalg.norm(actual, axis=1)))

    return _export_or_keep(model, "sentence_embedding", least_cosine, manifest, folder)


def export_reranker(name: str, folder: Path) -> Manifest:
    model = CrossEncoder(name, device="cpu").float()
    tokenizer = _save_tokenizer(model, folder)
    pairs = [(query, text) for query in SAMPLES[:2] for text in SAMPLES]
    expected = model.predict(pairs, activation_fn=torch.nn.Identity())
    manifest = Manifest(name, _window(model), dimensions=1)

    def correlation() -> float:
        score = runtime.exported_scorer(folder, tokenizer, manifest.window)
        return float(np.corrcoef([score(*pair) for pair in pairs], expected)[0, 1])

    return _export_or_keep(model, "scores", correlation, manifest, folder)


def prefixes(name: str, prompts: dict[str, str]) -> tuple[str, str]:
    """The query and passage prefixes. The e5 family is trained with them but does not declare them."""
    query = prompts.get("query") or ""
    passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    if not query and not passage and re.search(r"\be5-(small|base|large)\b(?!-instruct)", name.lower()):
        return "query: ", "passage: "
    return query, passage


def _window(model: Any) -> int:
    return min(model.max_seq_length or MAX_WINDOW, MAX_WINDOW)


def _save_tokenizer(model: Any, folder: Path) -> Tokenizer:
    source = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
    tokenizer = Tokenizer.from_str(source.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    return tokenizer


def _export_or_keep(model: Any, output: str, check: Callable[[], float], manifest: Manifest, folder: Path) -> Manifest:
    print(f"Exporting {manifest.name} to ONNX (once)", file=sys.stderr)
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            traced = Path(scratch) / GRAPH_FILE
            graph.trace(model, output, model.tokenizer(SAMPLES[2])["input_ids"], traced)
            for precision in graph.write_variants(traced, folder / GRAPH_FILE):
                if (agreement := check()) >= MIN_AGREEMENT:
                    return replace(manifest, exported=True, precision=precision, agreement=agreement)
    except OSError:
        raise  # a full disk says nothing about the model, so record no verdict
    except Exception as error:
        reason = _describe(error)
    else:
        reason = f"the export agrees with the original only to {agreement:.3f}"
    print(f"{manifest.name} will run through sentence-transformers, more slowly: {reason}", file=sys.stderr)
    (folder / GRAPH_FILE).unlink(missing_ok=True)
    model.save(str(folder / ORIGINAL_FOLDER), create_model_card=False)
    return replace(manifest, why_not_exported=reason)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:500]


def main(kind: str, name: str, folder: Path) -> int:
    # The tracer and the quantizer warn at length about what the check against the original covers.
    warnings.simplefilter("ignore")
    logging.getLogger().setLevel(logging.ERROR)
    torch.set_num_threads(1)
    export = {"encoder": export_encoder, "reranker": export_reranker}[kind]
    try:
        export(name, folder).write(folder)
    except Exception as error:
        (folder / FAILURE_FILE).write_text(_describe(error), encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
