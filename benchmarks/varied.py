"""Real vectors of many different sentences, for measuring what an approximate search misses."""

import ast
import random
import re
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks import data
from memories.embedding.encoders import Encoder

SENTENCE = re.compile(r"[A-Z][a-z]+ [\w ,'()-]{30,160}[.?!]")
PER_PACKAGE = 6000


def sentences_of(text: str) -> list[str]:
    return SENTENCE.findall(" ".join(text.split()))


def documented(package: Path) -> Iterator[str]:
    for path in sorted(package.rglob("*.py")):
        with suppress(SyntaxError, ValueError):
            source = path.read_text(encoding="utf-8")
            yield from sentences_of(" ".join(re.findall(r"(?m)^\s*# (.*)", source)))
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield from sentences_of(node.value)


def varied_texts(folder: Path, count: int) -> list[str]:
    """The data sets' conversations, notes and bug reports, and sentences from the installed Python packages."""
    texts = [row["content"] for name in ("turns", "notes") for row in data.read(folder, name, "memories")]
    texts += [text for row in data.read(folder, "bugs", "memories") for text in sentences_of(row["content"])]
    distinct = dict.fromkeys(texts)
    for package in sorted(Path(sysconfig.get_path("purelib")).iterdir()):
        own: set[str] = set()
        for sentence in documented(package):
            own.add(sentence)
            if len(own) == PER_PACKAGE:
                break
        distinct |= dict.fromkeys(sorted(own))
    texts = list(distinct)
    random.Random(0).shuffle(texts)
    return texts[:count]


def varied_vectors(encoder: Encoder, folder: Path, count: int, kept_in: Path | None = None) -> np.ndarray:
    """Making 100,000 takes about ten minutes, so a file may keep them for the next run."""
    if kept_in and kept_in.exists():
        return np.load(kept_in)
    texts = varied_texts(folder, count)
    if len(texts) < count:
        raise SystemExit(f"There are only {len(texts)} different texts.")
    vectors = np.array([encoder.encode_memory(text)[0].vector for text in texts], np.float16)
    if kept_in:
        np.save(kept_in, vectors)
    return vectors
