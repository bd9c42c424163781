"""What a prepared model's folder holds: the contract between the export process and the serving ones."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

Kind = Literal["encoder", "reranker"]

MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.weights"
TOKENIZER_FILE = "tokenizer.json"
ORIGINAL_FOLDER = "original"
FAILURE_FILE = "failure.txt"


@dataclass(frozen=True)
class Manifest:
    name: str
    window: int  # tokens the model reads, special ones included
    dimensions: int
    query_prefix: str = ""
    passage_prefix: str = ""
    exported: bool = False  # if not, the folder holds the original model
    precision: str = ""  # of the export: int8, mixed or float32
    agreement: float | None = None  # of the export with the original: least cosine, or a reranker's correlation
    why_not_exported: str = ""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / MANIFEST_FILE).read_text(encoding="utf-8")))

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2), encoding="utf-8")
