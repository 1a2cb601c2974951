"""Starts a Ray head and two workers, each with a $HUTCH_HOME of its own, and writes what came of some maps."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import ray
from support import Sleeper, eventually, run_doc_examples

import hutch.ray

WORK, CACHE = map(Path, sys.argv[1:])
HEAD = "127.0.0.2:6379"


def start_node(name, address, *flags):
    home = WORK / name
    (home / "images").mkdir(parents=True)
    # The layers are shared, and the names are each node's own.
    for entry in (CACHE / "images").iterdir():
        if entry.name == "names":
            shutil.copytree(entry, home / "images/names")
        else:
            (home / "images" / entry.name).symlink_to(entry)
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats", *flags]
    command += [f"--node-ip-address={address}", "--object-store-memory=100000000"]
    env = {**os.environ, "HUTCH_HOME": str(home)}
    return subprocess.Popen(command, cwd=home, env=env, start_new_session=True, stdout=subprocess.DEVNULL)


def kill_node(node):
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(entry)) == node.pid:
                os.kill(int(entry), signal.SIGKILL)


def live_workers():
    return sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())


def ids_run_by(name):
    log = WORK / name / "audit"
    lines = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    return [line["id"] for line in lines if "id" in line]


def failure_of(results):
    try:
        list(results)
    except hutch.HutchError as error:
        return {"reason": error.reason, "message": str(error)}


def ordinary_maps(cluster):
    read = itertools.count()
    results = cluster.map("open('f', 'wb').write(bytes(range(256)))" for _ in zip(range(100), read))
    [file] = next(results).files
    yield "read_at_first_result", next(read)
    yield "file", {"reference": file.workspace_ref, "bytes": list(file.read_bytes())}
    list(results)
    yield "nodes_used", sum(bool(ids_run_by(name)) for name in ("victim", "survivor"))

    bad = [{"command": ["true"], "image": "absent"}]
    returned = [result.status for result in cluster.map(bad, raise_errors=False)]
    yield "bad_job", {"raised": failure_of(cluster.map(bad))["reason"], "returned": returned}

    checker = {"code": "import sys; sys.exit(open(sys.argv[2]).read() != open('is').read())", "files": {"is": b"1\n"}}
    [judged] = cluster.map(["print(1 // int(input()))"], checker=checker, cases=[{"name": n, "stdin": n} for n in "102"])
    yield "judged", {"cases": [(case.name, case.passed) for case in judged.cases], "error": judged.error}

    sleeper = Sleeper()
    results = cluster.map(4 * ["pass"] + 4 * [sleeper.job])
    next(results)
    sleeper.await_start()
    results.close()
    yield "left_running", sleeper.running()


def mismatch(cluster):
    for name, image in (("victim", "base"), ("survivor", "python")):
        shutil.copy(CACHE / "images/names" / image, WORK / name / "images/names/odd")
    yield "mismatch", failure_of(cluster.map([{"id": "odd", "command": ["true"], "image": "odd"}]))
    judged = {"id": "odd", "code": "pass", "cases": [{}], "checker": {"language": "bash", "code": ":", "image": "odd"}}
    yield "checker_mismatch", failure_of(cluster.map([judged]))
    yield "ran_despite_mismatch", "odd" in ids_run_by("victim") + ids_run_by("survivor")


def loss(cluster, victim):
    before, results = len(ids_run_by("victim")), []
    for result in cluster.map(f"import time; time.sleep(0.02); print({n} ** 2)" for n in range(240)):
        results.append((result.id, result.output))
        if len(results) == 60:
            kill_node(victim)
    yield "results", results
    yield "run_by_victim", len(ids_run_by("victim")) - before
    yield "live_workers_after", eventually(lambda: live_workers() < 2 and live_workers())


def main():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_TMPDIR=str(WORK))
    start_node("head", "127.0.0.2", "--head", "--num-cpus=0", "--include-dashboard=false")
    eventually(lambda: (WORK / "ray/ray_current_cluster").exists())
    ray.init(HEAD, _node_ip_address="127.0.0.2", log_to_driver=False)
    # Nodes that start at the same moment on one machine choose the same sockets.
    victim = start_node("victim", "127.0.0.3", f"--address={HEAD}", "--num-cpus=1")
    eventually(lambda: live_workers() == 1)
    start_node("survivor", "127.0.0.4", f"--address={HEAD}", "--num-cpus=1")
    eventually(lambda: live_workers() == 2)
    examples = run_doc_examples(with_ray=True)
    # A relative path is under each node's own folder.
    with hutch.ray.Cluster(audit_log="audit") as cluster:
        seen = dict(itertools.chain(ordinary_maps(cluster), mismatch(cluster), loss(cluster, victim)))
    seen["examples"] = examples
    seen["interfaces"] = [name for _, name in socket.if_nameindex()]
    (WORK / "seen.json").write_text(json.dumps(seen))
    eventually(lambda: not list(WORK.glob("*/run/*/")))


main()
