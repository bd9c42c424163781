"""A server started in a folder that holds other code, such as another checkout, must not run that code."""

import subprocess
import sys

# A web process inherits its parent's import path, and imports the packages anew.
START_A_WEB_PROCESS = """
import importlib, multiprocessing, django
django.setup()
child = multiprocessing.get_context("spawn").Process(target=importlib.import_module, args=["memories"])
child.start()
child.join()
raise SystemExit(child.exitcode)
"""


def test_nothing_is_imported_from_the_current_folder(tmp_path):
    (tmp_path / "memories").mkdir()
    (tmp_path / "memories" / "__init__.py").write_text("raise SystemExit('imported from the current folder')")

    run = subprocess.run([sys.executable, "-Pc", START_A_WEB_PROCESS], cwd=tmp_path, capture_output=True, text=True)

    assert (run.returncode, run.stderr) == (0, "")
