import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orgtree.api import json_values
from orgtree.api.json_values import MAX_VALUES, find_excess

pytestmark = pytest.mark.pure

TEXT = st.text('[]{},:"\\é\u2200a', max_size=6)
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=15)


def count(value):
    """What is inside it. An empty list or object counts as holding one."""
    if not isinstance(value, list | dict):
        return 0
    return max(len(value), 1) + sum(map(count, value.values() if isinstance(value, dict) else value))


@given(st.lists(VALUES, min_size=1, max_size=4), st.sampled_from(["utf-8", "utf-16", "utf-32-be"]), st.integers(1, 40))
def test_the_count_is_that_of_the_parsed_value(items, encoding, piece):
    body = {"memories": items}
    text = json.dumps(body, ensure_ascii=False).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_PIECE", piece)
        for batch, most in ((False, count(body)), (True, max(1 + len(items), *map(count, items)))):
            patch.setattr(json_values, "MAX_VALUES", most)
            assert find_excess(text, batch=batch) is None
            patch.setattr(json_values, "MAX_VALUES", most - 1)
            assert find_excess(text, batch=batch) == ("memories",)


def test_it_names_the_outermost_field_if_that_can_be_shown():
    wide = {"inner": [0] * MAX_VALUES}

    assert find_excess(json.dumps({"content": "x", "metadata": wide, "tags": []})) == ("metadata",)
    assert find_excess(json.dumps({"a\0": wide})) == find_excess(json.dumps([wide])) == ("",)


def test_the_fullest_valid_batch_passes():
    draft = b'{"content":"x","metadata":{"a":[' + b",".join([b"0"] * 8180) + b"]}}"

    assert find_excess(b'{"memories":[' + b",".join([draft] * 500) + b"]}", batch=True) is None
