"""Notes that change, restate and resemble one another, and the questions that find them."""

from typing import NamedTuple


class Fact(NamedTuple):
    statement: str
    restatement: str
    values: tuple[str, ...]
    question: str

    def note(self, rng):
        wording = rng.choice([self.statement, self.statement, self.restatement])
        return wording.format(rng.choice(self.values))

    def lookalike(self, rng):
        """A copy, a restatement, a change or a near-copy of one of its notes."""
        return rng.choice(["{}", "{}", "Update: {}", "{} now", "{}, as agreed"]).format(self.note(rng))


FACTS = (
    Fact(
        "The daily stand-up is at {}",
        "Our daily stand-up is held at {}",
        ("09:30", "10:15", "11:00"),
        "when is the stand-up?",
    ),
    Fact(
        "The API rate limit is {} requests a minute",
        "The rate limit of the API is {} requests per minute",
        ("100", "250", "600"),
        "how many calls may a client make?",
    ),
    Fact(
        "Production deploys happen on {}",
        "Deploys to production happen on {}",
        ("Tuesdays", "Wednesdays", "Thursdays"),
        "which day do we release?",
    ),
    Fact(
        "Error ERR_4012 is retried {} times",
        "We retry error ERR_4012 {} times",
        ("3", "5", "8"),
        "ERR_4012",
    ),
)

# Only hidden memories have these words and identifiers, or have them most often.
BAIT = (
    "The kubernetes cluster is in Frankfurt",
    "Error ERR_7731 is retried 4 times",
    "The producton deploys label is misspelt",
    "Commit 9f3c2ab71d broke the daily stand-up bot",
)
QUESTIONS = (
    *(fact.question for fact in FACTS),
    "where is the kuberentes cluster?",
    "producton deploys",
    "how often is ERR_7731 retried?",
    "9f3c2ab",
    "what was the rate limit in March 2024?",
    "what was the stand-up time originally?",
    "the latest note on deploys",
    "how do I prune apple trees?",
)
