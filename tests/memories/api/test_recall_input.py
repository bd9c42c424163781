from tests.cast import faulty_fields


def test_bad_input_is_named(acme):
    seo = acme.agent("seo")
    bad_values = {
        "query": [5, "x" * 16_001, "a\0", "a\ud800"],
        "limit": [0, 101, 1.5, True, "ten", []],
        "inherit": ["maybe", {}],
        "cross_scope": [2, []],
        "since": ["last week", 2026],
        "min_similarity": [2, True, "high", float("nan"), 0.5],
        "cursor": ["x", 5, "é"],
        "tag": ["ops"],
    }

    for field, values in bad_values.items():
        for value in values:
            assert faulty_fields(seo.request("POST", "/recall", {field: value})) == [field], value


def test_a_misspelt_or_misplaced_filter_is_never_ignored(acme):
    seo = acme.agent("seo")

    assert faulty_fields(seo.request("POST", "/recall", {"scope": {"projcet": "ops"}})) == ["scope.projcet"]
    assert faulty_fields(seo.request("POST", "/recall?namespace=team:growth", {})) == ["namespace"]


def test_a_blank_or_overlong_context_header_is_refused(acme):
    for level in ("user", "project"):
        for name in ("", " ", "x" * 201, "\xff"):
            response = acme.agent("seo").context(**{level: name}).request("POST", "/recall", {})
            assert faulty_fields(response) == [f"SGM-{level.title()}"]


def test_the_limit_is_ten_unless_given(acme):
    seo = acme.agent("seo")
    seo.commit_all([f"Note {number}" for number in range(101)])

    assert len(seo.contents()) == len(seo.contents("note " * 3200)) == 10
    assert len(seo.contents(limit=100)) == 100


def test_tags_must_all_match_and_a_date_as_until_includes_that_day(acme):
    seo = acme.agent("seo")
    seo.commit("late", occurred_at="2026-01-05T23:59:59Z", tags=["a", "b"])
    seo.commit("next day", occurred_at="2026-01-06", tags=["a"])

    assert seo.contents(until="2026-01-05") == seo.contents(tags=["b", "a"]) == ["late"]
    assert seo.contents(since="2026-01-06") == ["next day"]
