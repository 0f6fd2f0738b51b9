"""Runs the commands that the docs show with sudo, many of which watch the whole system."""

import re

import pytest

from support.documented import APP, needs_root, shown_commands
from support.guests.boot import run_guest

pytestmark = [pytest.mark.vm, pytest.mark.timeout(900)]

LINES = [line for line in shown_commands() if needs_root(line)]

SERVER = """
import http.server

class Accepting(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

http.server.HTTPServer(("127.0.0.1", 4040), Accepting).serve_forever()
"""

SET_UP = f"""
cat >app.py <<'END'{APP}END
cat >server.py <<'END'{SERVER}END
printf '#!/bin/sh\\nexec python3 app.py' >/bin/apache2
chmod +x /bin/apache2
python3 server.py >/dev/null 2>&1 &
python3 -c 'import time; time.sleep(9999)' >/dev/null 2>&1 &
echo $! >pid
until nc 127.0.0.1 4040 </dev/null; do sleep 1; done
"""


def script_for(line):
    """A command that would go on for ever gets TERM; later each time, if it had not begun."""
    command = re.sub(r"-p \d+", "-p $(cat pid)", line.removeprefix("sudo "))
    command = re.sub(r"(--duration|sleep) \d+", r"\1 1", command).replace("localhost", "127.0.0.1")
    if " -- " in command or "--duration" in command or re.search("dump|list|doctor", command):
        return command
    return f"""
        for seconds in 3 15 60; do
            {command} &
            sleep $seconds; kill $!; wait $! && exit
        done
        false
    """


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    steps = {"set-up": SET_UP, **{f"line{n}": script_for(line) for n, line in enumerate(LINES)}}
    return run_guest(tmp_path_factory.mktemp("guest"), steps)


@pytest.mark.parametrize("line", LINES)
def test_command_runs(guest, line):
    guest.step(f"line{LINES.index(line)}")
