import asyncio
import json
import os
import subprocess

import pytest

import hutch
from hutch import AsyncSandbox, Sandbox

pytestmark = pytest.mark.usefixtures("home")


def test_checkpoints(sandbox):
    sandbox.run_code("x = 1; open('f', 'w').write('one')")
    assert sandbox.checkpoint("first") == "first"
    sandbox.files.write("f", "two")
    second = sandbox.checkpoint()
    assert [each.name for each in sandbox.checkpoints()] == ["first", second]
    assert (sandbox.rollback("first"), sandbox.files.read("f")) == ("first", "one")
    after = sandbox.run_code("x")
    assert (after.state_lost, after.error.name) == (True, "NameError")
    assert (sandbox.rollback(), sandbox.files.read("f")) == (second, "two")
    sandbox.remove_checkpoint("first")
    for call in (sandbox.rollback, sandbox.remove_checkpoint, lambda name: sandbox.fork(checkpoint=name)):
        with pytest.raises(hutch.NotFoundError, match="first"):
            call("first")
    with pytest.raises(hutch.HutchError):
        sandbox.remove_checkpoint("")
    assert [each.name for each in sandbox.checkpoints()] == [second]


def test_forks_have_the_settings_and_lives_of_their_own():
    with Sandbox.create("base", workdir="/work", collect={"workspace": "tenant"}, disk="64m") as sandbox:
        sandbox.files.write("f", "old")
        saved = sandbox.checkpoint()
        sandbox.files.write("f", "new")
        [old], [new], [lasting] = sandbox.fork(checkpoint=saved), sandbox.fork(), sandbox.fork(timeout=0)
        with pytest.raises(hutch.InvalidJobError, match="count"):
            sandbox.fork(count=0)
    assert (old.files.read("/work/f"), new.files.read("f")) == ("old", "new")
    new.commands.run(r"printf '\0' > g", cwd="d")
    assert [file.read_bytes() for file in new.changes().files if file.path == "/work/d/g"] == [b"\0"]
    listed = json.loads(subprocess.check_output([os.environ["HUTCH_BINARY"], "session", "ls", "--json"]))
    assert [each["id"] for each in listed if "expires_at" not in each] == [lasting.sandbox_id]


def test_a_pause_keeps_the_variables(sandbox):
    sandbox.run_code("x = 1")
    sandbox.pause()
    with pytest.raises(hutch.InvalidJobError, match="paused"):
        sandbox.run_code("x")
    sandbox.resume()
    assert sandbox.run_code("x").text == "1"


def test_asyncio(sandbox):
    async def main():
        same = await AsyncSandbox.connect(sandbox.sandbox_id)
        assert (await same.changes()).patch == b""
        assert await same.files.make_dir("d")
        await same.files.write("d/f", b"caf\xe9\n")
        saved = await same.checkpoint()
        await same.files.remove("d")
        assert not await same.files.exists("d")
        await same.rollback()
        await same.remove_checkpoint(saved)
        assert await same.checkpoints() == []
        assert await same.files.rename("d/f", "g") == await same.files.get_info("g")
        await same.pause()
        await same.resume()
        first, second = await same.fork(count=2)
        await first.kill()
        assert (await second.changes()).patch.endswith(b"+++ b/g\n@@ -0,0 +1,1 @@\n+caf\xe9\n")

    asyncio.run(main())
