import io
import json
from pathlib import Path
from typing import NamedTuple

import pytest
from django.core.management import CommandError, call_command


class Outcome(NamedTuple):
    summary: str
    messages: list[str]
    failure: str  # the command's last words, if its exit status is not 0


@pytest.fixture
def run_import(tmp_path):
    """Runs the command on a path, text, bytes or a list of JSON lines."""

    def run(tenant, content, *arguments):
        if isinstance(content, list):
            content = "".join(json.dumps(line) + "\n" for line in content)
        path = content if isinstance(content, Path) else tmp_path / "file"
        if path is not content:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        out, err, failure = io.StringIO(), io.StringIO(), ""
        try:
            call_command("import", path, "--tenant", tenant.tenant.slug, *arguments, stdout=out, stderr=err)
        except CommandError as error:
            failure = str(error)
        return Outcome(out.getvalue().strip(), err.getvalue().splitlines(), failure)

    return run


@pytest.fixture
def empty():
    from tests.cast import Organization

    return Organization("initech")
