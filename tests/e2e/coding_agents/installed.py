"""The tests' own copies of the agents, at the versions in package.json. Run as a program, it installs them."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from sgm_site.installation.home import cache_folder

HERE = Path(__file__).parent


def node_version():
    return int(subprocess.check_output(["node", "--version"], text=True).lstrip("v").partition(".")[0])


def install():
    """Gives the folder with their commands."""
    pins = hashlib.sha256((HERE / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = cache_folder() / f"coding-agents-{pins}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            for name in ("package.json", "package-lock.json"):
                shutil.copy(HERE / name, folder)
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
            # The one install script that is needed: it puts the native program in its place.
            subprocess.run(["node", "node_modules/@anthropic-ai/claude-code/install.cjs"], cwd=folder, check=True)
            (folder / "complete").touch()
    return folder / "node_modules" / ".bin"


if __name__ == "__main__":
    install()
