import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from support import CACHE, eventually, processes_of

import hutch


@pytest.fixture
def home(monkeypatch):
    """A $HUTCH_HOME with the cached images. The test fails if anything of it is left running."""
    path = Path(tempfile.mkdtemp(prefix="hutch-test-"))  # pytest's own are too long for a socket.
    (path / "images").symlink_to(CACHE / "images")
    monkeypatch.setenv("HUTCH_HOME", str(path))
    yield path
    hutch.run.__self__.close()
    subprocess.run([os.environ["HUTCH_BINARY"], "session", "rm", "--all"], check=True)
    eventually(lambda: not processes_of(path))
    eventually(lambda: not [thread for thread in threading.enumerate() if thread.name.startswith("hutch")])
    assert list(path.glob("run/*/")) == []
    shutil.rmtree(path)


@pytest.fixture
def sandbox(home):
    with hutch.Sandbox.create("python", envs={"GREETING": "hello"}, disk="64m") as created:
        yield created
