"""What E2B's Python SDKs do in another way than their JavaScript twins: the transports, and watching by polling."""

import asyncio
import os
import time

from e2b import CommandExitException, NotFoundException, SandboxQuery
from e2b_code_interpreter import AsyncSandbox, Sandbox

assert os.environ["E2B_API_URL"] == os.environ["E2B_SANDBOX_URL"]
assert os.environ["E2B_API_URL"].startswith("http://127.0.0.1:")


def raises(kind, call, *args):
    try:
        call(*args)
    except kind:
        return True
    return False


metadata = {"a key": "100% a+b"}
box = Sandbox.create(timeout=1800, metadata=metadata)
assert [each.sandbox_id for each in Sandbox.list(SandboxQuery(metadata=metadata)).next_items()] == [box.sandbox_id]
assert box.get_info().metadata == metadata
assert box.get_metrics()[0].mem_total > 0
assert box.run_code("6 * 7").text == "42"
assert box.run_code("1", context=box.create_code_context(language="js")).text == "1"
assert box.commands.run("echo $USER").stdout == "user\n"
assert raises(CommandExitException, box.commands.run, "false")
assert raises(NotFoundException, box.files.read, "absent")

watcher = box.files.watch_dir("/tmp")
box.files.write("/tmp/a", "text")
while not any(event.name == "a" for event in watcher.get_new_events()):
    time.sleep(0.05)
watcher.stop()


async def use_again():
    again = await AsyncSandbox.connect(box.sandbox_id)
    assert await again.files.read("/tmp/a") == "text"
    assert (await again.run_code("_ + 1")).text == "43"
    assert (await again.commands.run("cat /tmp/a")).stdout == "text"
    await again.kill()


asyncio.run(use_again())
assert not box.is_running()
