import asyncio
import itertools
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, Sleeper, eventually, processes_of

import hutch

pytestmark = pytest.mark.usefixtures("home")


def test_the_package_under_test_is_the_wheel_and_needs_only_the_standard_library():
    script = "import hutch, sys; print(hutch.__file__.startswith(sys.prefix), hutch.run('print(1)').output, end='')"
    assert subprocess.check_output([sys.executable, "-I", "-c", script], cwd="/", text=True) == "True 1\n"


def test_a_result():
    result = hutch.run("import sys; print(input(), sys.argv[1])", stdin=b"in", args=["arg"], memory="64m", id="a")
    assert (result.success, result.output, result.error, result.exit_code) == (True, "in arg\n", None, 0)
    assert (result.id, result.session_id) == ("a", None)
    assert result.execution_time == result.raw["usage"]["wall_ms"] / 1000 > 0
    assert 0 < result.memory_usage < 64 << 20
    assert hutch.run("echo $A", language="bash", env={"A": "'$(x)'"}).output == "'$(x)'\n"


def test_a_programs_failure_is_a_result():
    failed = hutch.run("1 / 0")
    assert (failed.success, failed.status, failed.exit_code) == (False, "failed", 1)
    assert "ZeroDivisionError" in failed.error
    slow = hutch.run("while True: pass", timeout=0.2)
    assert (slow.status, slow.reason) == ("timeout", "wall_time")
    assert "limits.timeout" in slow.error
    assert hutch.run("b'x' * 10**9", memory="32m").status == "out_of_memory"
    judged = hutch.run(
        "print(input())", cases=[{"stdin": "1", "expected_stdout": "1"}, {"stdin": "1", "expected_stdout": "2"}]
    )
    assert [case.success for case in judged.cases] == [True, False]


@pytest.mark.parametrize(
    ("settings", "reason", "says"),
    [
        ({"image": "absent"}, "image_missing", "absent"),
        ({"memory": 512}, "bad_field", "512m"),
        ({"langauge": "c"}, "unknown_field", "language"),
        ({"args": {1, 2}}, "bad_field", "set"),
        ({"timeout": float("nan")}, "bad_field", "JSON"),
        ({"files": [{"source": __file__}]}, "path_not_allowed", "--allow-path"),
    ],
)
def test_hutchs_errors_are_exceptions(settings, reason, says):
    with pytest.raises(hutch.InvalidJobError, match=says) as raised:
        hutch.run("pass", **settings)
    assert pickle.loads(pickle.dumps(raised.value)).reason == reason


def test_a_client_that_cannot_start():
    with pytest.raises(hutch.SandboxError, match="HUTCH_BINARY"):
        hutch.Client(binary="/absent").run("pass")
    with pytest.raises(hutch.SandboxError, match="--preload"):
        hutch.Client(preload=["a b"]).run("pass")


def test_the_operators_settings(home):
    (home / "policy.json").write_text('{"limits": {"memory": "64m"}}')
    (home / "in.txt").write_text("hello")
    options = {"policy": home / "policy.json", "audit_log": home / "audit", "allow_paths": [home], "fork": False}
    with hutch.Client(**options) as client:
        result = client.run("print(open('in.txt').read())", files=[{"source": home / "in.txt"}])
        assert (result.output, result.raw["isolation"].get("forked")) == ("hello\n", None)
        with pytest.raises(hutch.InvalidJobError, match="policy"):
            client.run("pass", memory="1g")
    assert len((home / "audit").read_text().splitlines()) == 2


@pytest.mark.parametrize("collect", [{}, {"workspace": "tenant"}, {"store": False}])
def test_files(collect):
    code = "import os; os.remove('old'); os.mkdir('d'); open('d/t.txt', 'w').write('é'); os.system('cp b copy')"
    result = hutch.run(code, files={"old": "text", "b": bytes(range(256))}, collect=collect)
    copy, text, old = result.files
    assert (text.path, text.relative_path, text.name, text.content) == ("/home/user/d/t.txt", "d/t.txt", "t.txt", "é")
    assert (text.read_bytes(), copy.content, copy.read_bytes()) == ("é".encode(), None, bytes(range(256)))
    assert (copy.workspace_ref is None) == ("store" in collect)
    with pytest.raises(hutch.NotFoundError, match="deleted"):
        old.read_bytes()
    assert hutch.run("print(len(open('x', 'rb').read()))", files={"x": copy}).output == "256\n"


def test_map_keeps_the_order_and_fills_defaults():
    jobs = ["import time; time.sleep(0.3); print('a')", {"code": "echo $A$B", "language": "bash", "env": {"B": "b"}}]
    jobs += [f"print({n})" for n in range(300)]
    outputs = [result.output for result in hutch.map(jobs, env={"A": "a"})]
    assert outputs == ["a\n", "ab\n", *(f"{n}\n" for n in range(300))]


def test_map_and_a_bad_job():
    jobs = ["pass", {"code": "pass", "id": "bad", "image": "absent"}, "pass"]
    with pytest.raises(hutch.InvalidJobError) as raised:
        list(hutch.map(jobs))
    assert raised.value.id == "bad"
    assert [result.status for result in hutch.map(jobs, raise_errors=False)] == ["ok", "invalid_job", "ok"]
    with pytest.raises(hutch.InvalidJobError, match="list"):
        list(hutch.map("print(1)"))


def test_map_reads_lazily_and_ends_its_jobs_when_left():
    sleeper, taken = Sleeper(), itertools.count()
    jobs = (sleeper.job if next(taken) else "import time; time.sleep(0.3)" for _ in itertools.count())
    with hutch.Client(parallel=2) as client:
        results = client.map(jobs)
        assert next(results).success
        assert next(taken) <= 64
        sleeper.await_start()
        results.close()
        sleeper.await_end()


def test_threads_share_one_process(home):
    with ThreadPoolExecutor(16) as threads:
        outputs = list(threads.map(lambda n: hutch.run(f"print({n})").output, range(200)))
    assert outputs == [f"{n}\n" for n in range(200)]
    eventually(lambda: len(processes_of(home)) == 1)  # A child that it has just forked looks like a second one.


def test_asyncio():
    async def main():
        many = await asyncio.gather(*(hutch.run_async(f"print({n})") for n in range(400)))
        assert [result.output for result in many] == [f"{n}\n" for n in range(400)]
        assert [result.output async for result in hutch.map_async(["print(1)", "print(2)"])] == ["1\n", "2\n"]

    asyncio.run(main())


def test_cancelling_a_task_ends_its_job_however_many_wait():
    first, others = Sleeper(), Sleeper()

    async def main(client):
        tasks = [asyncio.create_task(client.run_async(**sleeper.job)) for sleeper in [first] + 600 * [others]]
        await asyncio.to_thread(first.await_start)
        tasks[0].cancel()
        await asyncio.to_thread(first.await_end)
        await asyncio.to_thread(others.await_start)
        for task in tasks:
            task.cancel()
        assert (await client.run_async("print(1)")).output == "1\n"
        assert not others.running()

    with hutch.Client(parallel=1) as client:
        asyncio.run(main(client))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_job_ends_with_its_callers_wait(ending):
    sleeper = Sleeper()
    script = f"""
import hutch, signal
# A shell starts its background commands with SIGINT ignored, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
try: hutch.run(**{sleeper.job!r})
except KeyboardInterrupt: input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as caller:
        try:
            sleeper.await_start()
            caller.send_signal(ending)
            sleeper.await_end()
            caller.communicate(b"\n", timeout=PATIENCE)
        finally:
            caller.kill()
    assert caller.returncode == (0 if ending == signal.SIGINT else -ending)


def test_a_dead_process_raises_and_is_started_again(home):
    sleeper = Sleeper()
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(hutch.run, **sleeper.job)
        sleeper.await_start()
        [batch] = eventually(lambda: len(found := processes_of(home)) == 1 and found)
        os.kill(batch, signal.SIGKILL)
        with pytest.raises(hutch.SandboxError, match="signal 9") as raised:
            call.result()
    assert raised.value.reason == "process_died"
    eventually(lambda: not sleeper.running())
    assert hutch.run("print(1)").output == "1\n"


def test_a_forked_child_gets_a_process_of_its_own():
    script = """
import hutch, os
hutch.run("pass")
if child := os.fork():
    os.waitpid(child, 0)
print(hutch.run(f"print({bool(child)})").output, end="", flush=True)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\nTrue\n"
