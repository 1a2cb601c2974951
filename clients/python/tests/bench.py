"""The client's side of "make bench": for each line on stdin, it runs jobs.jsonl and says whether all passed."""

import json
import os
import sys
from pathlib import Path

import hutch

WAY, WIDTH = sys.argv[1], int(sys.argv[2])
JOBS = [json.loads(line) for line in Path("jobs.jsonl").read_text().splitlines()]


def serve(run):
    for _ in sys.stdin:
        print("passed" if sum(result.success for result in run(JOBS)) == len(JOBS) else "failed", flush=True)


def with_a_new_process(jobs):
    with hutch.Client(parallel=WIDTH) as client:
        yield from client.map(jobs)


if WAY == "hutch.map":
    serve(with_a_new_process)
else:
    import ray

    import hutch.ray

    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO="0")
    ray.init(num_cpus=WIDTH, include_dashboard=False, _node_ip_address="127.0.0.2", logging_level="error", log_to_driver=False)
    with hutch.ray.Cluster() as cluster:
        serve(cluster.map)
