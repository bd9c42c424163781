"""The limit on metadata holds for what PostgreSQL stores and gives back."""

import json

import pytest

from memories import limits
from memories.json_size import stored_size
from memories.mcp.calls import call_tool
from tests.cast import faulty_fields
from tests.memories.transfer.exports import exported, memories


def test_the_size_is_postgresqls(superuser_sql):
    for value in (1e308, -1.5e300, 1e16, 1e15, 1e-5, -5e-324, 0.25, 10**30, "1e+308", 'a"1e+308\\', "é\x01", True):
        [(text,)] = superuser_sql.execute("SELECT %s::jsonb::text", [json.dumps([value])])
        assert stored_size([value]) == len(text.encode()), value


@pytest.mark.parametrize("number", [1e308, -1e308, 1e-308])
def test_numbers_count_as_written_out_at_every_door(acme, run_import, stored, number):
    seo, metadata = acme.agent("seo"), {"n": [number] * 2000}
    body = {"content": "Sizes", "metadata": metadata}
    before = stored()

    assert faulty_fields(seo.request("POST", "/commit", body)) == ["metadata"]
    assert seo.request("POST", "/commit/batch", {"memories": [body]}).status_code == 400
    assert faulty_fields(acme.control.request("PATCH", "/namespaces/team:growth", {"metadata": metadata})) == [
        "metadata"
    ]
    assert "16 KB" in call_tool(seo.caller, {}, "commit_memory", body).content[0].text
    assert "16 KB" in run_import(acme, [body], "--namespace", "team:growth").messages[0]
    assert stored() == before


def test_what_fits_comes_back_within_the_limit_and_can_be_sent_again(acme):
    seo = acme.agent("seo")

    returned = seo.read(seo.commit("Sizes", metadata={"n": [1e308] * 52}))["metadata"]

    assert limits.METADATA_BYTES - 310 < len(json.dumps(returned, separators=(",", ":"))) <= limits.METADATA_BYTES
    assert seo.commit("Again", metadata=returned)["metadata"] == returned


def test_an_export_of_what_an_earlier_release_took_opens_and_a_file_that_would_swell_does_not(
    acme, empty, run_import, superuser_sql
):
    acme.agent("seo").commit("Sizes")
    superuser_sql.execute("UPDATE memory_plugin.memory SET metadata = %s", [json.dumps({"n": [1e308, 1e-308] * 1000})])
    lines = exported(acme.control)
    swelling = [line | {"metadata": {"n": [1e308] * 2000}} if line["type"] == "memory" else line for line in lines]

    assert "16 KB" in run_import(empty, swelling).messages[0]
    assert run_import(empty, lines).failure == ""
    assert memories(exported(empty.control))[0]["metadata"] == memories(lines)[0]["metadata"]
