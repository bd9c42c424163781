"""A hook's whole run, as a multiple of a bare Python's, against a stand-in server that answers at once."""

import json
import statistics
import subprocess
import tempfile
import threading
import time
import venv
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from sgm_client import saved
from sgm_client.transport import Server

ROUNDS = 30
NOTE = {"id": "00000000-0000-0000-0000-000000000000", "content": "The fix is in src/billing.py."}
EVENTS = {
    "start": {"hook_event_name": "SessionStart", "source": "compact"},
    "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Why does billing fail?"},
    "tool": {"hook_event_name": "PostToolUse", "tool_name": "Edit"},
}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"text": NOTE["content"], "results": [NOTE]}).encode())


def seconds_for(command: list[str], event: dict[str, str], says: bool) -> float:
    started = time.perf_counter()
    output = subprocess.check_output(command, input=json.dumps(event).encode())
    if bool(output) != says:
        raise SystemExit(f"An unexpected answer to {event}: {output!r}")
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name, HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder = Path(name)
        (folder / "shop" / ".git").mkdir(parents=True)
        saved.save(folder, saved.Account(Server(f"http://127.0.0.1:{server.server_port}"), "token"))
        # An empty environment, since what editable installs load at every start would flatter the ratio.
        venv.create(folder / "venv", symlinks=True)
        python = str(folder / "venv" / "bin" / "python")
        hook = [python, *saved.command(folder, "hook", "claude")[1:]]
        times: dict[str, list[float]] = {kind: [] for kind in ("bare", *EVENTS)}
        for _ in range(ROUNDS):
            times["bare"].append(seconds_for([python, "-c", "pass"], {}, says=False))
            for kind, event in EVENTS.items():
                fields = event | {"session_id": "s", "cwd": str(folder / "shop")}
                times[kind].append(seconds_for(hook, fields, says=kind != "tool"))
    for kind, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{kind:7}{median * 1000:6.1f} ms   {median / statistics.median(times['bare']):.1f} times")


if __name__ == "__main__":
    main()
