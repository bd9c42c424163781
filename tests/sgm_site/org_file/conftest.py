import io
import json
from typing import NamedTuple

import pytest
from django.core.management import call_command


class Outcome(NamedTuple):
    agents: dict  # by the names of new tokens
    told: str


@pytest.fixture
def initech():
    from tests.cast import Organization

    return Organization("initech")


@pytest.fixture
def apply(initech, tmp_path):
    from tests.cast import Api

    def run(text, *arguments, tenant="initech"):
        (tmp_path / "org.yaml").write_bytes(text.encode(errors="surrogateescape"))
        out, err = io.StringIO(), io.StringIO()
        call_command("apply", tmp_path / "org.yaml", "--tenant", tenant, *arguments, stdout=out, stderr=err)
        assert "sgm_" not in err.getvalue()
        issued = json.loads(out.getvalue())["tokens"]
        return Outcome({token["name"]: Api(token["token"], token["id"]) for token in issued}, err.getvalue())

    return run
