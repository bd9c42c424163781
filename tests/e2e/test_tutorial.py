"""docs/tutorial.md, as a reader types it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.server import SGM

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="curl or jq is not installed")
def test_each_step_prints_what_the_tutorial_shows(server, tmp_path):
    text = TUTORIAL.read_text(encoding="utf-8").replace("http://127.0.0.1:8000", server.url)
    steps = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.S)
    (tmp_path / "sgm").write_text(f'#!/bin/sh\nexec {shlex.join(SGM)} "$@"\n')
    (tmp_path / "sgm").chmod(0o755)
    script = "echo ----\n".join(commands for commands, _ in steps)

    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=server.environment, capture_output=True, text=True
    )

    assert run.returncode == 0, run.stdout + run.stderr
    assert sum(bool(shown) for _, shown in steps) == text.count("```text") > 0
    for (commands, shown), printed in zip(steps, run.stdout.split("----\n"), strict=True):
        assert re.fullmatch(re.escape(shown).replace("…", ".*"), printed), f"{commands}printed:\n{printed}"
