from concurrent.futures import ThreadPoolExecutor

import pytest

from memories.search.terms import CODE_WEIGHT, MAX_QUERY_TERMS, memory_terms, query_terms, query_weights

BUILD = "Build 7.2-rc1 fails on C++ (see ERR_42)"


@pytest.mark.parametrize(
    ("memory", "query"),
    [
        *((BUILD, query) for query in ("7.2-rc1", "7.2", "rc1", "ERR_42", "err 42", "C++ (see", "failing builds")),
        ("at org.app.FileSystem:42", "filesystem"),
        ("at org.app.FileSystem:42", "file system"),
        ("edit conf/app.yaml", "app.yaml"),
        ("Maria\u2019s café on the Straße", "MARIA cafe strasse"),
        ("ＡＢＣ１２３", "abc123"),
        ("She bought two", "buy"),
        ("仓库盘点安排在周五下午", "盘点"),
        ("我的猫很可爱", "猫"),
        ("使用Redis缓存", "redis"),
        ("データベースを更新", "ﾃﾞｰﾀ"),
        ("ประชุมวันศุกร์", "ศุกร์"),
        ("창고에서 만나요", "창고"),
        ("बैठक हिन्दी में है", "हिन्दी"),
        ("The Who", "the who"),
    ],
)
def test_every_term_of_the_query_is_found(memory, query):
    assert set() < set(query_terms(query)) <= set(memory_terms(memory))


@pytest.mark.parametrize(("memory", "query"), [("C#", "C++"), ("7.2-rc2", "7.2-rc1"), ("काम", "कम"), ("点盘", "盘点")])
def test_near_misses_stay_apart(memory, query):
    assert not set(query_terms(query)) <= set(memory_terms(memory))


def test_stop_words_take_no_rows_and_repeats_are_counted():
    assert memory_terms("The key is with the keys") == {query_terms("key")[0]: 2}


@pytest.mark.parametrize("unit", ["a & !", "'", "\ud800", "\0", "a.", "aB", "_", "\u0316\u0301", "\ufdfa", "盘"])
def test_odd_text_gives_signed_64_bit_terms(unit):
    for text in (unit, unit * (64_000 // len(unit))):
        assert all(-(2**63) <= term < 2**63 for term in memory_terms(text))


def test_query_terms_are_distinct_and_limited():
    terms = query_terms(" ".join(f"w{n} w{n}" for n in range(200)))
    assert len(terms) == len(set(terms)) == MAX_QUERY_TERMS


def test_only_a_whole_code_has_extra_weight():
    assert query_weights("ERR_42 on the 3rd") == [CODE_WEIGHT, 1, 1, 1]


def test_stored_terms_do_not_change():
    assert query_terms("Invoices") == [-7450346019533366646]


def test_threads_agree():
    text = "running stemmers concurrently " * 200
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(memory_terms, [text] * 8)) == [memory_terms(text)] * 8
