import contextlib
import os
import re
import time
import uuid
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hutch-test"

# It only turns a hang into a failure.
PATIENCE = 120


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not (value := holds()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def processes_with(file, text):
    found = []
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        with contextlib.suppress(OSError):
            if text.encode() + b"\0" in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def processes_of(home):
    return [pid for pid in processes_with("environ", f"HUTCH_HOME={home}") if pid != os.getpid()]


def commands_of(home, word):
    """The hutch processes of that home that have the word among their arguments."""
    return set(processes_of(home)) & set(processes_with("cmdline", word))


class Sleeper:
    """A command that never ends, and that can be told from any other on the host."""

    def __init__(self):
        self.name = f"sleeper-{uuid.uuid4()}"
        self.line = f"exec -a {self.name} sleep 100000"
        self.job = {"command": ["bash", "-c", self.line], "timeout": "none"}

    def running(self):
        return any(contents(pid).startswith(self.name) for pid in processes_with("cmdline", self.name))

    def await_start(self):
        eventually(self.running)

    def await_end(self):
        eventually(lambda: not self.running())


def contents(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


def run_doc_examples(*, with_ray):
    """Run the docs' examples that need a Ray cluster, or the others, and count them."""
    root = Path(__file__).parents[3]
    pages = "".join(page.read_text() for page in (root / "README.md", *root.glob("docs/*.md")))
    examples = [code for code in re.findall(r"```python\n(.*?)```", pages, re.DOTALL) if ("import ray" in code) == with_ray]
    for example in examples:
        exec(example, {})  # noqa: S102 - It is the project's own page.
    return len(examples)
