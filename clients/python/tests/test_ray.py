"""Real Ray, in a network namespace of the test's own: ray_scenario.py runs there, and reports what it saw."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import CACHE

ENTER = Path(__file__).parents[3] / "scripts" / "offline"


@pytest.fixture(scope="module")
def seen():
    with tempfile.TemporaryDirectory(prefix="hutch-ray-") as work:
        names = ("PYTHONPATH", "HUTCH_BINARY", "PYTHONDONTWRITEBYTECODE")
        env = {name: os.environ[name] for name in names} | {"PATH": os.defpath + ":/usr/sbin:/sbin", "HOME": work}
        scenario = Path(__file__).with_name("ray_scenario.py")
        subprocess.run([ENTER, sys.executable, scenario, work, CACHE], env=env, check=True, timeout=600)
        return json.loads(Path(work, "seen.json").read_text())


def test_the_cluster_has_no_route_out(seen):
    assert seen["interfaces"] == ["lo"]


def test_every_node_takes_jobs_and_files_reach_the_caller(seen):
    assert seen["nodes_used"] == 2
    assert seen["file"] == {"reference": None, "bytes": list(range(256))}


def test_jobs_are_read_only_as_there_is_room(seen):
    assert 0 < seen["read_at_first_result"] <= 32


def test_no_job_is_lost_or_repeated_when_a_node_dies(seen):
    assert sorted(seen["results"]) == [[n, f"{n * n}\n"] for n in range(240)]
    assert seen["live_workers_after"] == 1
    assert 0 < seen["run_by_victim"] < 240


def test_a_node_with_another_image_is_refused_before_any_job(seen):
    assert seen["mismatch"]["reason"] == "image_mismatch"
    assert seen["mismatch"]["message"].count("sha256:") == 2
    assert seen["checker_mismatch"]["reason"] == "image_mismatch"
    assert not seen["ran_despite_mismatch"]


def test_a_judged_job(seen):
    assert seen["judged"]["cases"] == [["1", True], ["0", False], ["2", False]]
    assert "ZeroDivisionError" in seen["judged"]["error"]


def test_errors(seen):
    assert seen["bad_job"] == {"raised": "image_missing", "returned": ["invalid_job"]}


def test_leaving_the_loop_ends_the_jobs(seen):
    assert seen["left_running"] is False


def test_the_example_in_the_docs_runs(seen):
    assert seen["examples"] > 0
