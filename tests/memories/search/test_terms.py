from concurrent.futures import ThreadPoolExecutor

import pytest

from memories.search.terms import CODE_WEIGHT, MAX_QUERY_TERMS, memory_terms, query_terms, weighted_terms, word_term

pytestmark = pytest.mark.pure

BUILD = "Build 7.2-rc1 fails on C++ (see ERR_42)"
COMMIT = "3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b"
UUID = "550e8400-e29b-41d4-a716-446655440000"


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
        ("The Who", "THE WHO"),
        *(("Pinned to v2.14.3", query) for query in ("2.14", "v2.14", "2.14.3", "V2.14.3", "v2")),
        ("Pinned to 2.14.3", "v2.14"),
        ("image redis:7.2.4-alpine", "7.2"),
        ("runs python3.11.7", "python3.11"),
        ("runs python3.11.7", "3.11"),
        ("the host is 10.20.3.17:5432", "10.20.3"),
        *((f"Fixed in {COMMIT}.", COMMIT[:length]) for length in (7, 8, 9, 10, 11, 12, 40)),
        (f"see repo/commit/{COMMIT.upper()}", COMMIT[:7]),
        (COMMIT, "3F2a9C1d"),
        (COMMIT[:12], COMMIT[:7]),
        ("1234567" + COMMIT[7:], "1234567"),
        ("acceded" + COMMIT[7:], "ACCEDED"),
        (UUID, "550E8400"),
        ("IT owns the laptops", "IT"),
        ("It is IT's job", "IT"),
        ("DO NOT REBOOT IT. Ask the WHO first", "WHO"),
        ("The laptops are in the store", "WHERE ARE THE LAPTOPS"),
        ("Restart the server", "RESTART THE SERVER"),
        ("ports 80,443", "443"),
    ],
)
def test_every_term_of_the_query_is_found(memory, query):
    assert set() < set(query_terms(query)) <= set(memory_terms(memory))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *((f"12{separator}500", "12500") for separator in ",'\u2019_\u2009\u202f\u00a0"),
        ("$1,234.50", "1234.50"),
        ("12,34,567", "1,234,567"),
        ("a 10,000-row cap", "10000-row cap"),
        ("١٢٬٥٠٠", "12500"),
        ("१२,५००", "12500"),
        ("охранника", "Охранник"),
        ("новый", "нового"),
        ("ёлка", "елки"),
        ("الكتاب", "كتاب"),
        ("الشاحنات", "شاحنة"),
        ("بالسيارات", "سيارة"),
        ("الموظفون", "موظف"),
        ("شركتنا", "الشركات"),
        ("الوحدات", "وحدة"),
        ("ووظيفة", "الوظيفة"),
        ("الفندق", "فندق"),
        ("والوزير", "وزير"),
        ("الوالدة", "والدة"),
        ("φύλακας", "ΦΥΛΑΚΑ"),
        ("किताबें", "किताब"),
        ("புத்தகங்கள்", "புத்தகம்"),
        ("պահակի", "պահակ"),
    ],
)
def test_two_forms_find_each_other(one, other):
    assert set() < set(query_terms(one)) <= set(memory_terms(other))
    assert set() < set(query_terms(other)) <= set(memory_terms(one))


@pytest.mark.parametrize(
    ("memory", "query"),
    [
        ("125,000 bytes", "12500"),
        ("125,000 bytes or 12 of 500", "12,500"),
        ("1,2,3", "123"),
        ("1,2,300", "2300"),
        ("12 500", "12500"),
        ("v3.14.2", "2.14"),
        ("v3.14.2", "14.2"),
        ("v2.140.1", "2.14"),
        ("order AB12345678", "AB12345679"),
        ("call 4155550123", "4155550"),
        ("it is what it is", "IT"),
        ("DO NOT TURN IT OFF", "IT"),
    ],
)
def test_no_term_is_shared(memory, query):
    assert set(query_terms(query)).isdisjoint(memory_terms(memory))


@pytest.mark.parametrize(("written", "asked"), [(7, 40), (10, 40), (40, 20)])
def test_a_long_hash_finds_another_length_of_it(written, asked):
    assert set(query_terms(COMMIT[:asked])) & set(memory_terms(COMMIT[:written])) == set(query_terms(COMMIT[:7]))


@pytest.mark.parametrize(("text", "count"), [(COMMIT, 7), (UUID, 7), ("12,500", 3), ("v2.14.3", 7), ("10.2.3.17", 7)])
def test_other_forms_take_few_rows(text, count):
    assert memory_terms(text).total() == count


@pytest.mark.parametrize("word", ["invoices", "bought", "straße", "café", "новый", "किताबें"])
def test_a_word_has_the_term_that_a_text_gives_it(word):
    assert [word_term(word)] == query_terms(word)


def test_a_stop_word_has_no_term():
    assert word_term("the") is None


@pytest.mark.parametrize(("memory", "query"), [("C#", "C++"), ("7.2-rc2", "7.2-rc1"), ("काम", "कम"), ("点盘", "盘点")])
def test_near_misses_stay_apart(memory, query):
    assert not set(query_terms(query)) <= set(memory_terms(memory))


def test_stop_words_take_no_rows_and_repeats_are_counted():
    assert memory_terms("The key is with the keys") == {query_terms("key")[0]: 2}


@pytest.mark.parametrize("unit", ["a & !", "'", "\ud800", "\0", "a.", "aB", "_", "\u0316\u0301", "\ufdfa", "盘"])
def test_odd_text_gives_signed_64_bit_terms(unit):
    for text in (unit, unit * (64_000 // len(unit))):
        assert all(-(2**63) <= term < 2**63 for term in memory_terms(text))


@pytest.mark.parametrize("unit", ["1", "1,", "123,", "12,", "1.", "a1", "a", "IT ", "A", "a/", "ال", "f-", "١"])
def test_a_long_run_gives_terms(unit):
    text = unit * (64_000 // len(unit)) + "1z"
    assert memory_terms(text)
    assert list(weighted_terms(text)) == list(query_terms(text))


def test_query_terms_are_distinct_and_limited():
    terms = query_terms(" ".join(f"w{n} w{n}" for n in range(200)))
    assert len(terms) == len(set(terms)) == MAX_QUERY_TERMS


def test_only_a_whole_code_has_extra_weight():
    assert list(weighted_terms("ERR_42 on the 3rd").values()) == [CODE_WEIGHT, 1, 1, 1]


@pytest.mark.parametrize(
    "code", ["2.14", "v2.14.3", "1234abc", "1234567", "deadbeef", COMMIT, "max_rows", "conf/app", "a.py", "FileSystem"]
)
def test_versions_hashes_and_identifiers_are_codes(code):
    assert next(iter(weighted_terms(code).values())) == CODE_WEIGHT


def test_prose_has_no_codes():
    assert set(weighted_terms("Maria's follow-up and/or NASA, e.g. 12,500 km/h at 10:30 on 5/8/2024").values()) == {1}


def test_stored_terms_do_not_change():
    assert query_terms("Invoices") == [-7450346019533366646]


def test_threads_agree():
    text = "running stemmers concurrently " * 200
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(memory_terms, [text] * 8)) == [memory_terms(text)] * 8


def test_a_lone_character_keeps_the_mark_before_it_as_in_stored_terms():
    assert memory_terms("\u0e35\u0e01") != memory_terms("\u0e01")
