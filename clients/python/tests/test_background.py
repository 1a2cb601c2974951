import asyncio
import json
import queue
import signal
import threading

import pytest
from support import PATIENCE, Sleeper, commands_of, eventually

import hutch
from hutch import AsyncSandbox, Sandbox

pytestmark = pytest.mark.usefixtures("home")


def refuse(_):
    raise ZeroDivisionError


def test_a_command_runs_beside_the_steps(sandbox):
    heard = queue.Queue()
    line = "cat; echo $GREETING >&2; exit 4"
    handle = sandbox.commands.run(line, background=True, stdin=True, on_stdout=heard.put)
    handle.send_stdin("é\n")
    assert heard.get(timeout=PATIENCE) == "é\n"
    assert sandbox.commands.run("echo beside").stdout == "beside\n"
    assert [(each.pid, each.cmd, each.args) for each in sandbox.commands.list()] == [(handle.pid, "bash", ["-c", line])]
    sandbox.commands.send_stdin(handle.pid, b"b\n")
    handle.close_stdin()
    result = handle.wait()
    assert (result.exit_code, result.stdout, result.stderr, heard.get_nowait()) == (4, "é\nb\n", "hello\n", "b\n")
    assert (sandbox.commands.list(), handle.kill()) == ([], False)
    errors = []
    assert sandbox.commands.connect(handle.pid).wait(on_stderr=errors.append).exit_code == 4
    assert errors == ["hello\n"]


def test_killing(sandbox):
    first, second = (sandbox.commands.run("sleep 100000", background=True) for _ in range(2))
    assert (first.kill(), sandbox.commands.kill(second.pid, signal.SIGTERM)) == (True, True)
    assert (first.wait().exit_code, second.wait().exit_code) == (137, 143)
    assert not sandbox.commands.kill("p99")
    for call in (sandbox.commands.connect, sandbox.commands.close_stdin):
        with pytest.raises(hutch.NotFoundError, match="p99"):
            call("p99")


def test_it_has_a_timeout_only_if_one_is_given(monkeypatch):
    monkeypatch.setattr("hutch._processes.COMMAND_TIMEOUT", 0.05)
    with Sandbox.create("base", limits={"timeout": 0.05}, disk="64m") as sandbox:
        assert sandbox.commands.run("sleep 100000").status == "timeout"
        assert sandbox.commands.run("sleep 0.3", background=True).wait().success
        assert sandbox.commands.run("sleep 100000", background=True, timeout=0.1).wait().status == "timeout"


def test_the_clients_rules_hold_outside_its_batch(sandbox, tmp_path):
    (policy := tmp_path / "policy.json").write_text(json.dumps({"users": ["user"]}))
    with hutch.Client(policy=policy, audit_log=tmp_path / "audit") as client:
        commands = Sandbox.connect(sandbox.sandbox_id, client=client).commands
        for options in ({"background": True}, {"on_stdout": print}):
            with pytest.raises(hutch.InvalidJobError, match="policy"):
                commands.run("true", user="root", **options)
        (tmp_path / "audit").write_text("")
        commands.run("true", on_stdout=print)
        commands.run("true", background=True).wait()
    eventually(lambda: len((tmp_path / "audit").read_text().splitlines()) >= 2)


def test_a_command_that_cannot_start(sandbox):
    with pytest.raises(hutch.InvalidJobError, match="bash"):
        sandbox.commands.run("true", background=True, envs={"PATH": "/nowhere"}).wait()


def test_disconnecting_ends_only_the_callbacks(sandbox, home):
    heard = queue.Queue()
    handle = sandbox.commands.run("echo a; cat", background=True, stdin=True, on_stdout=heard.put)
    heard.get(timeout=PATIENCE)
    handle.disconnect()
    assert not commands_of(home, "attach")
    assert "hutch output" not in [thread.name for thread in threading.enumerate()]
    handle.send_stdin("b\n")
    handle.close_stdin()
    assert (handle.wait().stdout, heard.empty()) == ("a\nb\n", True)


def test_a_callback_may_disconnect(sandbox):
    handle = sandbox.commands.run("head -1", background=True, stdin=True, on_stdout=lambda _: handle.disconnect())
    handle.send_stdin("a\n")
    assert handle.wait().stdout == "a\n"


def test_a_callbacks_exception_comes_from_wait_and_the_command_goes_on(sandbox):
    handle = sandbox.commands.run("echo; sleep 100000", background=True, on_stdout=refuse)
    with pytest.raises(ZeroDivisionError):
        handle.wait()
    with pytest.raises(ZeroDivisionError):
        handle.wait(on_stdout=refuse)
    assert handle.kill()
    assert handle.wait().exit_code == 137


def test_output_that_is_no_longer_kept_is_counted(sandbox):
    handle, pieces = sandbox.commands.run("yes | head -c 6000000", background=True), []
    handle.wait()
    handle.wait(on_stdout=pieces.append)
    assert 0 < handle.skipped_bytes == 6_000_000 - len("".join(pieces))


def test_a_terminal_takes_keys(sandbox):
    heard = queue.Queue()
    handle = sandbox.commands.run("echo ready; exec cat", background=True, tty=True, on_stdout=heard.put)
    heard.get(timeout=PATIENCE)
    handle.send_stdin("\x03")
    assert handle.wait().exit_code == 128 + signal.SIGINT


def test_the_sandboxs_end_ends_the_callbacks(sandbox, home):
    heard = queue.Queue()
    handle = sandbox.commands.run("echo; sleep 100000", background=True, on_stdout=heard.put)
    heard.get(timeout=PATIENCE)
    sandbox.kill()
    with pytest.raises(hutch.NotFoundError):
        handle.wait()
    assert not commands_of(home, "attach")


def test_asyncio(sandbox, home):
    sleeper = Sleeper()

    async def main():
        commands, heard = (await AsyncSandbox.connect(sandbox.sandbox_id)).commands, asyncio.Queue()
        handle = await commands.run("cat", background=True, stdin=True, on_stdout=heard.put)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(handle.wait(), 0.01)
        await handle.send_stdin("a")
        assert await heard.get() == "a"
        await handle.disconnect()
        assert not commands_of(home, "attach")
        stuck = await commands.connect(handle.pid, on_stdout=lambda text: heard.put_nowait(text) or asyncio.Future())
        await heard.get()
        await stuck.disconnect()
        failing = await commands.connect(handle.pid, on_stdout=refuse)
        with pytest.raises(ZeroDivisionError):
            await failing.wait()
        await commands.send_stdin(handle.pid, "b")
        await handle.close_stdin()
        assert ((await handle.wait()).stdout, heard.empty()) == ("ab", True)
        assert (await failing.wait(on_stdout=heard.put)).success and not heard.empty()

        left = await commands.run(sleeper.line, background=True, on_stdout=print)
        await asyncio.to_thread(eventually, lambda: commands_of(home, "attach"))
        assert [each.pid for each in await commands.list()] == [left.pid]

    asyncio.run(main())
    assert not commands_of(home, "attach")
    sleeper.await_start()
