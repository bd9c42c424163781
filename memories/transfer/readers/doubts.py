"""Where a file could mean two things. The command names the option that settles it, and the console offers choices."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from orgtree.errors import Invalid

Option = Literal["namespace", "allow_blank_user", "date_order", "null_words", "renamed", "encoding", "sync"]


class Doubt(NamedTuple):
    option: Option
    cause: str  # says nothing of how an option is given
    names: tuple[str, ...] = ()  # the file's fields that could be renamed


class Unsettled(Invalid):
    """Its message is the command's."""

    def __init__(self, message: str, doubt: Doubt) -> None:
        super().__init__(message)
        self.doubt = doubt

    @classmethod
    def by(cls, option: Option, cause: str, advice: str, names: Iterable[str] = ()) -> Self:
        return cls(f"{cause} {advice}", Doubt(option, cause, tuple(names)))


def wrong_encoding(cause: str) -> Unsettled:
    advice = "Save the file as UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16."
    return Unsettled.by("encoding", cause, advice)


def on_line(number: int, problem: Invalid) -> Invalid:
    message = f"line {number}: {problem.message}"
    if isinstance(problem, Unsettled):
        return Unsettled(message, problem.doubt._replace(cause=f"line {number}: {problem.doubt.cause}"))
    return Invalid(message)
