import asyncio
import base64
import inspect
import io
import subprocess
import sys

import pytest
from support import Sleeper, eventually

import hutch
from hutch import AsyncSandbox, FileType, Sandbox

pytestmark = pytest.mark.usefixtures("home")


def test_cells_keep_variables_and_give_a_plot():
    with Sandbox.create() as sandbox:
        first = sandbox.run_code("import pandas as pd; table = pd.DataFrame({'n': [3, 4]}); print('a\\nb'); table")
        assert (first.error, first.logs.stdout, first.logs.stderr) == (None, ["a\n", "b\n"], [])
        assert first.results[0].is_main_result
        assert "html" in first.results[0].formats()
        assert sandbox.run_code("int(table.n.sum())").text == "7"
        plot = sandbox.run_code("table.plot().figure.savefig('chart.png')")
        assert base64.b64decode(plot.results[0].png).startswith(b"\x89PNG")
        assert [(file.name, file.read_bytes()[:4]) for file in plot.files] == [("chart.png", b"\x89PNG")]
        assert sandbox.run_code("[1, 2].length", language="js").text == "2"
    assert not sandbox.is_running()


def test_a_cells_failure_is_its_error(sandbox):
    error = sandbox.run_code("x = 1; raise ValueError('bad')").error
    assert (error.name, error.value) == ("ValueError", "bad")
    assert "ValueError" in error.traceback
    assert sandbox.run_code("while True: pass", timeout=0.2).error.name == "timeout"
    assert sandbox.run_code("x", timeout=0).text == "1"


def test_commands(sandbox):
    done = sandbox.commands.run(
        "echo $GREETING $OWN $PWD; echo e >&2; echo 1 > f; exit 3", envs={"OWN": "x"}, cwd="sub"
    )
    assert (done.stdout, done.stderr, done.exit_code) == ("hello x /home/user/sub\n", "e\n", 3)
    assert ([file.path for file in done.files], done.session_id) == (["/home/user/sub/f"], sandbox.sandbox_id)
    assert sandbox.commands.run("id -u", user="root").stdout == "0\n"
    assert sandbox.commands.run("sleep 100", timeout=0.1).status == "timeout"


def test_a_timeout_of_zero_is_none():
    with Sandbox.create("base", limits={"timeout": 0.05}, disk="64m") as sandbox:
        assert sandbox.commands.run("sleep 0.3", timeout=0).success


def test_a_file_that_is_written_over_keeps_its_mode_and_is_a_change(sandbox):
    sandbox.commands.run("install -m 755 /dev/null tool")
    assert sandbox.files.write("tool", "echo new") == hutch.EntryInfo(
        "tool", FileType.FILE, "/home/user/tool", 8, 0o755
    )
    assert sandbox.commands.run("./tool").stdout == "new\n"


def test_files(sandbox):
    odd = "-a b\n$(c)'"
    assert sandbox.files.write(f"d/{odd}", "é").path == f"/home/user/d/{odd}"
    sandbox.files.write("d/e/binary", io.BytesIO(b"\0\xff"))
    sandbox.files.write("-empty", "")
    sandbox.commands.run("ln -s e d/link")
    assert (sandbox.files.read(f"d/{odd}"), sandbox.files.read("-empty")) == ("é", "")
    assert sandbox.files.read("/home/user/d/e/binary", format="bytes") == b"\0\xff"
    listed = [(entry.name, entry.type) for entry in sandbox.files.list("d")]
    assert listed == [(odd, FileType.FILE), ("e", FileType.DIR), ("link", None)]
    deep = sandbox.files.list("d", depth=2)[2]
    assert (deep.path, deep.size, deep.mode) == ("/home/user/d/e/binary", 2, 0o644)
    assert "/etc" in [entry.path for entry in sandbox.files.list("/")]
    assert sandbox.files.list("/output") == []
    for call in (sandbox.files.read, sandbox.files.list):
        with pytest.raises(hutch.NotFoundError, match="absent"):
            call("absent")
    with pytest.raises(hutch.InvalidJobError, match="bytes"):
        sandbox.files.read("d", format="stream")


def test_a_listing_keeps_odd_names_and_takes_any_depth(sandbox):
    sandbox.commands.run(r"mkdir -p d/a; touch d/a/$'\xff' d/a-b; ln -s d link")
    listed = sandbox.files.list("link", depth=1000)
    assert [entry.path.removeprefix("/home/user/link/") for entry in listed] == ["a", "a-b", "a/\udcff"]
    assert sandbox.files.get_info(listed[2].path).name == "\udcff"
    with pytest.raises(hutch.NotFoundError):
        sandbox.files.list("d/a-b")
    with pytest.raises(hutch.InvalidJobError, match="null"):
        sandbox.files.list("a\0")


def test_writing_and_listing_under_an_older_supervisor(sandbox, tmp_path):
    refusal = '{"status": "invalid_job", "reason": "session_version", "message": "too old"}'
    program = tmp_path / "hutch"
    program.write_text(f"#!/bin/sh\n[ \"$2\" != files ] || {{ echo '{refusal}'; exit 125; }}\nexec \"$HUTCH_BINARY\" \"$@\"\n")
    program.chmod(0o755)
    with hutch.Client(binary=str(program)) as client:
        files = Sandbox.connect(sandbox.sandbox_id, client=client).files
        assert files.write("d/a", "abc").size == 3
        assert [(entry.path, entry.size) for entry in files.list("d")] == [("/home/user/d/a", 3)]
        with pytest.raises(hutch.InvalidJobError, match="too old"):
            files.remove("d")


def test_making_moving_and_removing(sandbox):
    files = sandbox.files
    assert (files.exists("-a/b"), files.make_dir("-a/b"), files.make_dir("-a/b")) == (False, True, False)
    sandbox.commands.run("touch -d @86400.25 ./-a/b/f; ln -s nowhere link")
    assert files.rename("-a", "c").type == FileType.DIR
    assert files.get_info("c/b/f").modified_time.isoformat() == "1970-01-02T00:00:00.250000+00:00"
    assert (files.exists("link"), files.get_info("link").symlink_target) == (True, "nowhere")
    with pytest.raises(hutch.InvalidJobError, match="in its way"):
        files.make_dir("c/b/f")
    files.remove("c")
    assert [entry.name for entry in files.list()] == ["link"]
    for call in (files.get_info, files.remove, lambda path: files.rename(path, "new")):
        with pytest.raises(hutch.NotFoundError, match="absent"):
            call("absent")
    sandbox.kill()
    for call in (files.exists, files.make_dir):
        with pytest.raises(hutch.NotFoundError):
            call("c")


def test_another_process_connects():
    with Sandbox.create("python", workdir="/work", collect={"workspace": "tenant"}, disk="64m") as sandbox:
        sandbox.run_code("x = 42")
        script = f"""
import hutch
sandbox = hutch.Sandbox.connect({sandbox.sandbox_id!r})
print(sandbox.run_code("x").text, sandbox.commands.run("printf '\\\\0' > f", cwd="d").files[0].read_bytes())
"""
        assert subprocess.check_output([sys.executable, "-c", script], text=True) == "42 b'\\x00'\n"
        assert sandbox.files.read("/work/d/f") == "\0"


def test_the_lifetime(sandbox):
    sandbox.set_timeout(0.2)
    eventually(lambda: not sandbox.is_running())
    with pytest.raises(hutch.NotFoundError) as raised:
        sandbox.commands.run("true")
    assert (raised.value.reason, raised.value.session_id) == ("session_expired", sandbox.sandbox_id)
    with pytest.raises(hutch.NotFoundError) as raised:
        Sandbox.connect("--unknown")
    assert raised.value.reason == "session_unknown"
    other = Sandbox.create("base", timeout=0, disk="64m")
    assert (other.kill(), other.kill()) == (True, False)


def test_a_sandbox_that_cannot_be_made():
    with pytest.raises(hutch.InvalidJobError, match="absent"):
        Sandbox.create("absent")
    with pytest.raises(hutch.InvalidJobError, match="broken") as raised:
        Sandbox.create("base", setup=["echo broken >&2; false"], disk="64m")
    assert raised.value.reason == "setup_error"


def test_asyncio_and_cancelling():
    sleeper = Sleeper()

    async def main():
        async with await AsyncSandbox.create("python", 1200, disk="64m") as sandbox:
            await sandbox.files.write("a", "1")
            await sandbox.run_code("x = open('a').read()")
            step = asyncio.create_task(sandbox.commands.run(sleeper.line, timeout=0))
            await asyncio.to_thread(sleeper.await_start)
            step.cancel()
            same = await AsyncSandbox.connect(sandbox.sandbox_id)
            await same.set_timeout(600)
            assert (await same.run_code("x")).text == "'1'"
            assert not sleeper.running()
            assert [await same.files.read(entry.path) for entry in await same.files.list()] == ["1"]
        assert not await sandbox.is_running()

    asyncio.run(main())


def test_cancelling_a_creation_leaves_no_sandbox(home):
    sleeper = Sleeper()

    async def main():
        creation = asyncio.create_task(AsyncSandbox.create("base", setup=[sleeper.line], disk="64m"))
        await asyncio.to_thread(sleeper.await_start)
        creation.cancel()

    asyncio.run(main())
    sleeper.await_end()
    eventually(lambda: not list(home.glob("sessions/*/")))


def test_both_sandboxes_take_the_same_calls():
    def calls(sandbox, handle):
        parts = (sandbox, sandbox.commands, sandbox.files, handle)
        methods = [member for part in parts for member in inspect.getmembers(part, inspect.ismethod)]
        return [(name, inspect.signature(method).parameters) for name, method in methods if name[0] != "_"]

    async def awaited(sandbox_id):
        same = await AsyncSandbox.connect(sandbox_id)
        return calls(same, await same.commands.run("true", background=True))

    with Sandbox.create("base", disk="64m") as sandbox:
        blocking = calls(sandbox, sandbox.commands.run("true", background=True))
        assert blocking == asyncio.run(awaited(sandbox.sandbox_id)) != []
