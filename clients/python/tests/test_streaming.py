import asyncio
import os
import signal
import subprocess
import sys

import pytest
from support import PATIENCE, Sleeper, commands_of, eventually

import hutch
from hutch import AsyncSandbox, PtySize, Sandbox

pytestmark = pytest.mark.usefixtures("home")

# It ends only if a callback answers while it runs.
ASKS = "echo ready; until [ -e answer ]; do sleep 0.01; done; cat answer >&2"


def refuse(_):
    raise ZeroDivisionError


def test_a_commands_output_comes_while_it_runs(sandbox):
    errors = []
    result = sandbox.commands.run(
        rf"{ASKS}; printf '\0' > made; exit 3",
        on_stdout=lambda text: sandbox.files.write("answer", f"é {text}"),
        on_stderr=errors.append,
    )
    assert (result.exit_code, result.stdout, result.stderr, "".join(errors)) == (3, "ready\n", *2 * ["é ready\n"])
    assert [file.read_bytes() for file in result.files if file.name == "made"] == [b"\0"]


def test_a_callback_may_run_a_background_command(sandbox):
    def answer(_):
        sandbox.commands.run("echo yes > new; mv new answer", background=True).wait()

    assert sandbox.commands.run(ASKS, on_stdout=answer).stderr == "yes\n"


def test_long_output_arrives_whole(sandbox):
    pieces = []
    result = sandbox.commands.run("cat", stdin="€uro\n" * 300_000, on_stdout=pieces.append)
    assert "".join(pieces) == result.stdout == "€uro\n" * 300_000


def test_a_cells_callbacks(sandbox):
    seen = []

    def answer(message):
        seen.append(message)
        sandbox.files.write("answer", "")

    code = """
import os
os.write(1, b"ready")
while not os.path.exists("answer"): pass
os.write(2, b"oh")
6 * 7
"""
    execution = sandbox.run_code(code, on_stdout=answer, on_stderr=seen.append, on_result=seen.append, on_error=refuse)
    assert [(str(message), message.error) for message in seen[:2]] == [("ready", False), ("oh", True)]
    assert (seen[2:], execution.text) == (execution.results, "42")
    assert [sandbox.run_code("absent", on_result=refuse, on_error=seen.append).error] == seen[3:]


def test_an_exception_in_a_callback_ends_the_step(sandbox, home):
    sleeper = Sleeper()
    with pytest.raises(ZeroDivisionError):
        sandbox.commands.run(f"yes >&2 & {sleeper.line}", timeout=0, on_stderr=refuse)
    assert not commands_of(home, "--events")
    with pytest.raises(ZeroDivisionError):
        sandbox.run_code("x = 1; print(x, flush=True)\nwhile True: pass", timeout=0, on_stdout=refuse)
    assert (sandbox.run_code("x").text, sleeper.running()) == ("1", False)


def test_hutchs_own_errors_are_raised(sandbox, home):
    with pytest.raises(hutch.InvalidJobError, match="background"):
        sandbox.commands.run("cat", stdin=True, on_stdout=print)
    with pytest.raises(hutch.SandboxError, match="signal 9"):
        sandbox.commands.run(ASKS, on_stdout=lambda _: os.kill(*commands_of(home, "--events"), signal.SIGKILL))
    with hutch.Client() as client, pytest.raises(hutch.SandboxError) as raised:
        Sandbox.connect(sandbox.sandbox_id, client=client).commands.run(ASKS, on_stdout=lambda _: client.close())
    assert raised.value.reason == "closed"


def test_a_terminal(sandbox):
    assert sandbox.commands.run("stty size >&2", tty=True).stdout == "24 80\r\n"
    pieces = []
    sandbox.commands.run("stty size", tty=PtySize(rows=10, cols=33), on_stdout=pieces.append)
    assert "".join(pieces) == "10 33\r\n"
    waiting = sandbox.commands.run('until [ "$(stty size)" = "7 50" ]; do sleep 0.02; done', tty=True, background=True, timeout=100)
    waiting.resize(PtySize(rows=7, cols=50))
    assert waiting.wait().success
    with pytest.raises(hutch.InvalidJobError, match="no terminal"):
        sandbox.commands.run("true", background=True).resize(PtySize(rows=7, cols=50))


def test_coroutines_as_callbacks_and_cancelling(sandbox, home):
    sleeper = Sleeper()

    async def fail(_):
        raise ZeroDivisionError

    async def main():
        same, seen = await AsyncSandbox.connect(sandbox.sandbox_id), asyncio.Queue()
        result = await same.commands.run(ASKS, on_stdout=lambda text: same.files.write("answer", text))
        assert result.stderr == "ready\n"
        await same.run_code("1 + 1", on_result=seen.put)
        assert seen.get_nowait().text == "2"
        with pytest.raises(ZeroDivisionError):
            await same.commands.run(f"echo; {sleeper.line}", timeout=0, on_stdout=fail)
        step = asyncio.create_task(same.commands.run(f"echo; {sleeper.line}", timeout=0, on_stdout=seen.put))
        await seen.get()
        await asyncio.to_thread(sleeper.await_start)
        step.cancel()
        with pytest.raises(asyncio.CancelledError):
            await step
        assert not commands_of(home, "--events")

    asyncio.run(main())
    sleeper.await_end()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_silent_step_ends_with_its_callers_wait(sandbox, home, ending):
    sleeper = Sleeper()
    script = f"""
import hutch, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try: hutch.Sandbox.connect({sandbox.sandbox_id!r}).commands.run({sleeper.line!r}, timeout=0, on_stdout=print)
except KeyboardInterrupt: input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as caller:
        try:
            sleeper.await_start()
            caller.send_signal(ending)
            sleeper.await_end()
            eventually(lambda: not commands_of(home, "--events"))
            caller.communicate(b"\n", timeout=PATIENCE)
        finally:
            caller.kill()
    assert caller.returncode == (0 if ending == signal.SIGINT else -ending)
