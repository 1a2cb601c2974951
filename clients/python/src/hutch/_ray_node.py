"""The actor on each node of a Ray cluster, and the caller's handle on it."""

from collections.abc import Mapping, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ._client import Client

# While one chunk's last job runs, the next chunks keep the node's other workers busy.
CHUNKS_PER_NODE = 3
JOBS_PER_WORKER = 4


class Worker:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.client = Client(**options)

    def run(self, jobs: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        return [result.raw for result in self.client.map(jobs, raise_errors=False)]

    def stop(self) -> None:
        self.client.close()


class Node:
    def __init__(self, info: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self.id: str = info["NodeID"]
        self.name = f"{info['NodeManagerHostname']} ({self.id[:8]})"
        workers = options.get("parallel") or max(int(info["Resources"]["CPU"]), 1)
        self.chunk_size: int = JOBS_PER_WORKER * workers
        # It reserves no CPU in Ray, so that it starts whatever else is placed on the node. Spare threads serve checks.
        self.actor: Any = (
            ray.remote(Worker)
            .options(
                num_cpus=0,
                max_concurrency=CHUNKS_PER_NODE + 2,
                scheduling_strategy=NodeAffinitySchedulingStrategy(self.id, soft=False),
            )
            .remote({**options, "parallel": workers})
        )
