"""Schemathesis against the served OpenAPI description. SCHEMA_EXAMPLES makes the run longer."""

import os
import subprocess
import sys

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.parametrize("role", ["agent", "control"])
def test_no_answer_is_a_500_or_outside_the_schema(server, role, tmp_path):
    secret = server.run("tenant", "create", f"schema-{role}").stdout.strip()
    if role == "agent":
        secret = server.new_agent(secret, "fuzzed")
    own_id = server.request(secret, "GET", "/whoami").json()["id"]
    # Revoking or rotating its own token would turn the rest of the run into 401s.
    (tmp_path / "hooks.py").write_text(
        f"import schemathesis\n\n@schemathesis.hook\ndef before_call(context, case, kwargs):\n"
        f"    if (case.path_parameters or {{}}).get('token_id') == '{own_id}':\n"
        f"        case.path_parameters['token_id'] = '0'\n"
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/schema", f"--checks={CHECKS}"]
    options = ["--seed=1", f"--max-examples={os.environ.get('SCHEMA_EXAMPLES', 10)}", "--phases=fuzzing"]

    result = subprocess.run(
        [*command, *options, f"--header=Authorization: Bearer {secret}", "--generation-database=none", "--no-color"],
        cwd=tmp_path,
        env=os.environ | {"SCHEMATHESIS_HOOKS": str(tmp_path / "hooks.py")},
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert server.request(secret, "GET", "/whoami").status_code == 200
