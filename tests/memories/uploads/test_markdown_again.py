"""A Markdown file that has the name of one imported before."""

import pytest

from tests.memories.uploads.steps import Sent
from tests.sgm_site.console.visitors import text_of

FIRST = "# Setup\nRun make.\n# Deploy\nNever on a Friday.\n# Style\nShort sentences."
SECOND = "# Setup\nRun make.\n# Deploy\nNever on a Monday."


@pytest.fixture
def second(admin):
    Sent.checked(admin, FIRST, "AGENTS.md").run()
    return Sent.checked(admin, SECOND, "AGENTS.md")


@pytest.fixture
def texts(acme):
    return lambda: sorted(content.partition("\n\n")[2] for content in acme.agent("seo").contents())


def test_what_differs_is_named_and_left(second, texts):
    for words in (second.words, second.run()):
        assert "Already there: 1." in words
        assert "The section “Deploy” differs from its memory, so it is not stored." in words
        assert "AGENTS.md#Style was imported earlier" in words
        assert "--" not in words
    assert 'class="notice warning" id="outcome"' in text_of(second.visitor.page(second.url))
    assert texts() == ["Never on a Friday.", "Run make.", "Short sentences."]


def test_an_update_says_what_it_will_replace_and_retract(second, texts):
    words = second.check(sync="yes")
    assert "“Deploy” would replace its memory" in words
    assert "#Style is not here now, so its memory would be retracted" in words
    assert len(texts()) == 3

    assert "Superseded: 1. Retracted: 1." in second.run()
    assert texts() == ["Never on a Monday.", "Run make."]


def test_another_source_keeps_both_files(second, texts):
    assert "Would add 2 memories" in second.check(source="shop")
    second.run()

    assert texts() == ["Never on a Friday.", "Never on a Monday.", "Run make.", "Run make.", "Short sentences."]
