import asyncio
import socket
import subprocess
import sys

import pytest
from support import PATIENCE, commands_of, eventually

import hutch
from hutch import AsyncSandbox

SHOUTS = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
print(flush=True)
while True:
    with server.accept()[0] as peer:
        peer.sendall(peer.makefile("rb").read().upper())
"""


@pytest.fixture
def serving(sandbox):
    sandbox.files.write("server.py", SHOUTS)
    ready = []
    handle = sandbox.commands.run("python3 server.py", background=True, on_stdout=ready.append)
    eventually(lambda: ready)
    handle.disconnect()
    return sandbox


def ask(host, port):
    with socket.create_connection((host, port), PATIENCE) as peer:
        peer.sendall(b"hello")
        peer.shutdown(socket.SHUT_WR)
        return peer.makefile("rb").read()


def test_a_port_is_reached_until_the_forward_is_closed(serving, home):
    with serving.forward(7000) as forward:
        assert (forward.address, ask(forward.host, forward.port)) == (f"127.0.0.1:{forward.port}", b"HELLO")
        with pytest.raises(hutch.InvalidJobError) as raised:
            serving.forward(7000, host_port=forward.port)
        assert raised.value.reason == "cannot_listen"
    assert not commands_of(home, "forward")
    forward.close()
    with pytest.raises(hutch.InvalidJobError, match="no port"):
        serving.forward(70000)


def test_asyncio(serving, home):
    async def main():
        same = await AsyncSandbox.connect(serving.sandbox_id)
        async with await same.forward(7000, host="127.0.0.2") as forward:
            assert ask("127.0.0.2", forward.port) == b"HELLO"
        assert not commands_of(home, "forward")

    asyncio.run(main())


def test_a_forward_ends_with_its_client_or_its_sandbox(sandbox, home):
    for end in (hutch.run.__self__.close, sandbox.kill):
        sandbox.forward(7000)
        assert commands_of(home, "forward")
        end()
        eventually(lambda: not commands_of(home, "forward"))


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_forward_outlives_its_thread_and_not_its_process(serving, home, ending):
    script = f"""
import hutch, os, threading
thread = threading.Thread(target=lambda: print(hutch.Sandbox.connect({serving.sandbox_id!r}).forward(7000).port))
thread.start()
thread.join()
print(flush=True)
input()
if os.fork() == 0:
    os.read(0, 1)  # It lasts until the test closes stdin.
    os._exit(0)
{ending}
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        assert ask("127.0.0.1", int(caller.stdout.readline())) == b"HELLO"
        caller.stdin.raw.write(b"\n")
        caller.wait(PATIENCE)
        eventually(lambda: not commands_of(home, "forward"))
