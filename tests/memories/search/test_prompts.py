import pytest

from memories.limits import PROMPT
from memories.search import prompts
from memories.search.prompts import parts_of, worth_embedding

pytestmark = pytest.mark.pure


def texts(prompt):
    return [part.text for part in parts_of(prompt)]


@pytest.mark.parametrize("prompt", ["", " \n", "ok", "Yes, please.", "looks good, go ahead", "继续", "-" * 500])
def test_an_answer_to_the_agent_has_no_parts(prompt):
    assert parts_of(prompt) == []


@pytest.mark.parametrize("prompt", ["ERR_42", "run the tests", "部署失败了怎么办", "Fix the login. It hangs."])
def test_a_short_request_or_a_code_is_one_part(prompt):
    assert texts(prompt) == [prompt]


def test_prose_is_cut_into_sentences_in_any_script():
    sentences = ["The invoices for v2.1 are late, e.g. the Danish ones.", "Отчёт готов к пятнице!", "客户要求退款。"]
    rest = "Then tidy the billing module and describe its public functions for the handbook, briefly."

    assert texts(" ".join([*sentences, rest])) == [*sentences, rest]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_log_gives_each_kind_of_line_once_without_its_times_and_colours(end):
    lines = [f"[2026-01-05 09:30:{n:02}] \x1b[32mloaded\x1b[0m parcel {n}" for n in range(40)]

    assert texts(end.join([*lines, "exit code 137"])) == ["loaded parcel 39", "exit code 137"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_diff_gives_its_file_and_what_changed(end):
    header = [
        "diff --git a/shop/cart.py b/shop/cart.py",
        "index 1a2b..3c4d",
        "--- a/shop/cart.py",
        "+++ b/shop/cart.py",
    ]
    hunk = ["@@ -1,4 +1,4 @@ def total():", " items = load_items()", "", "-price = cents(item)", "+price = float(item)"]

    assert texts(end.join([*header, *hunk, "Is this safe to merge?"])) == [
        "b/shop/cart.py",
        "price = cents(item)",
        "price = float(item)",
        "Is this safe to merge?",
    ]


def spelt(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:06}")


def test_the_ends_and_the_errors_of_the_longest_prompt_are_read():
    lines = [f"compiling crate {spelt(number)}" for number in range(PROMPT // 24)]
    lines[len(lines) // 2] = "FATAL: disk quota exceeded"

    parts = parts_of("\n".join(["why does the build stop?", *lines, "answer in French"]))

    assert {"why does the build stop?", "FATAL: disk quota exceeded", "answer in French"} <= {it.text for it in parts}
    assert len(parts) <= prompts.MOST_PARTS


@pytest.mark.parametrize("joint", [" ", "\n", " error\n"])
def test_the_work_for_any_prompt_is_bounded(joint):
    parts = parts_of(joint.join(f"{spelt(n)} x{spelt(n)}" for n in range(PROMPT // 22)))
    chosen = [parts[at] for at in worth_embedding(parts, range(len(parts)))]

    assert len({term for part in parts for term in part.terms}) < prompts.MOST_TERMS + 70
    assert chosen[-1] == parts[-1]
    assert len(chosen) <= prompts.MOST_EMBEDDED
    assert sum(len(part.text) for part in chosen) < prompts.EMBEDDED_CHARACTERS + prompts.PART_CHARACTERS
