"""Plays a coding agent, from a project with a failing test to three patches that mend it."""

import http.client
import subprocess
import threading

import pytest
from support import PATIENCE

from hutch import Sandbox

PROJECT = {
    "shop.py": "def total(prices):\n    return 0\n",
    "server.py": """
import http.server
from shop import total

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % total([3, 4]))

server = http.server.HTTPServer(("127.0.0.1", 8000), Handler)
print("listening", flush=True)
server.serve_forever()
""",
    "test_shop.py": """
import os, time, unittest
from shop import total

class Shop(unittest.TestCase):
    def test_total(self):
        while not os.path.exists("/tmp/seen"):  # The run ends only if its start was seen live.
            time.sleep(0.01)
        self.assertEqual(total([3, 4]), 7)
""",
}
FIXES = ("sum(prices)", "sum(price for price in prices)", "prices[0] + total(prices[1:]) if prices else 0")
TEST = "python3 -m unittest -v"


def serve(sandbox):
    listening = threading.Event()
    server = sandbox.commands.run("python3 server.py", background=True, on_stdout=lambda _: listening.set())
    assert listening.wait(PATIENCE)
    return server


def get(forward):
    connection = http.client.HTTPConnection(forward.address, timeout=PATIENCE)
    connection.request("GET", "/")
    with connection.getresponse() as response:
        return response.read()


@pytest.mark.usefixtures("home")
def test_a_coding_agent(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(text)

    with Sandbox.create("python", files=[{"source": project, "path": "/home/user"}], disk="64m") as sandbox:
        server = serve(sandbox)
        call = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000').read())"
        assert sandbox.commands.run(f'python3 -c "{call}"').stdout == "b'0'\n"
        with sandbox.forward(8000) as forward:
            assert get(forward) == b"0"

        report = []

        def watch(text):
            report.append(text)
            sandbox.files.write("/tmp/seen", "")

        assert sandbox.commands.run(TEST, on_stderr=watch).exit_code == 1
        assert "0 != 7" in "".join(report)

        saved = sandbox.checkpoint()
        assert [each.pid for each in sandbox.commands.list()] == [server.pid]
        sandbox.commands.run("rm server.py; echo broken > shop.py; touch junk; rm /bin/ls", user="root")
        assert "NameError" in sandbox.commands.run(TEST).stderr
        sandbox.rollback(saved)
        assert not server.wait().success
        assert {name: sandbox.files.read(name) for name in PROJECT} == PROJECT
        assert (sandbox.commands.run("ls").success, sandbox.changes().patch) == (True, b"")
        forks = sandbox.fork(count=3)

    for fork, fix in zip(forks, FIXES, strict=True):
        fork.files.write("shop.py", fork.files.read("shop.py").replace("return 0", f"return {fix}"))
        serve(fork)
    patches = []
    for fork in forks:
        with fork, fork.forward(8000) as forward:
            assert (fork.commands.run(TEST).success, get(forward)) == (True, b"7")
            patches.append(fork.changes().patch)

    assert len(set(patches)) == 3
    for patch, fix in zip(patches, FIXES, strict=True):
        (project / "shop.py").write_text(PROJECT["shop.py"])
        subprocess.run(["git", "apply"], input=patch, cwd=project, check=True)
        assert {path.name: path.read_text() for path in project.iterdir()} == {
            **PROJECT,
            "shop.py": f"def total(prices):\n    return {fix}\n",
        }
