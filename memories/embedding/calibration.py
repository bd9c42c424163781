"""Puts every model's cosines on one scale. Unrelated texts have about 0 with one model and 0.75 with another."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

# Raise the number when the samples or the marks change, so that models are calibrated again.
CALIBRATION_FILE = "calibration-1.json"


class Marks(NamedTuple):
    """Cosines among the samples."""

    unrelated: float  # the median
    by_chance: float  # one unrelated pair in twenty is nearer
    related: float  # the mean


# The scale is the default model's own.
QUERY_MARKS = Marks(0.04, 0.185, 0.415)
NOTE_MARKS = Marks(0.06, 0.23, 0.585)

Embed = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Calibration:
    """Two straight lines, as slope and intercept: for a query's cosine to a note, and for a note's to a note."""

    query: tuple[float, float]
    note: tuple[float, float]

    @classmethod
    def measure(cls, embed_query: Embed, embed_note: Embed) -> Self:
        samples = files(__package__).joinpath("samples.txt").read_text(encoding="utf-8").split("\n\n")[1:]
        questions, notes, rewordings = zip(*map(str.splitlines, samples), strict=True)
        vectors = np.array(list(map(embed_note, notes)))
        return cls(
            _line(np.array(list(map(embed_query, questions))) @ vectors.T, QUERY_MARKS),
            _line(np.array(list(map(embed_note, rewordings))) @ vectors.T, NOTE_MARKS),
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        lines = json.loads((folder / CALIBRATION_FILE).read_text(encoding="utf-8"))
        return cls(**{name: tuple(line) for name, line in lines.items()})

    def write(self, folder: Path) -> None:
        (folder / CALIBRATION_FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    def of_query(self, cosines: np.ndarray) -> np.ndarray:
        return np.minimum(self.query[0] * cosines + self.query[1], 1)

    def of_note(self, cosine: float) -> float:
        return min(self.note[0] * cosine + self.note[1], 1)

    def raw_of_note(self, calibrated: float) -> float:
        return (calibrated - self.note[1]) / self.note[0]


def _line(cosines: np.ndarray, wanted: Marks) -> tuple[float, float]:
    """Related pairs are on the diagonal. The line passes through `by_chance`, near which relevance begins."""
    unrelated, by_chance = np.quantile(cosines[~np.eye(len(cosines), dtype=bool)], [0.5, 0.95]).tolist()
    slope = (wanted.related - wanted.unrelated) / max(float(cosines.diagonal().mean()) - unrelated, 0.01)
    return slope, wanted.by_chance - slope * by_chance
