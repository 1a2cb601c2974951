"""Run jobs on every node of a Ray cluster. Each node needs hutch, this package and the same images."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, ObjectLostError, RayActorError, RayError, RayTaskError

from . import _job
from ._errors import HutchError, InvalidJobError, SandboxError, error_in
from ._ray_node import CHUNKS_PER_NODE, Node
from ._result import Result

__all__ = ["Cluster", "map"]

_LOST = (RayActorError, ActorUnschedulableError, ObjectLostError)
_ATTEMPTS = 4
_SECONDS_BETWEEN_CENSUSES = 5
_SECONDS_TO_STOP = 30

# What decides a job's image: its `image` and its `language`, or else its `filename`.
_ImageChoice = tuple[str | None, str | None, str | None]


class Cluster:
    """An actor with a warm batch on each node that has CPUs. The options are those of `hutch.Client`, for every node."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._nodes: dict[str, Node] = {}

    def map(self, jobs: Iterable[_job.Job], *, raise_errors: bool = True, **defaults: Any) -> Iterator[Result]:
        """Like `hutch.map`, but results come as they finish. Each has its job's `id`, or else its place from 0."""
        if isinstance(jobs, str | Mapping):
            raise InvalidJobError("map takes many jobs: put this one in a list", "bad_usage")
        if not ray.is_initialized():
            raise SandboxError("Ray is not connected: call ray.init() first", "no_cluster")
        run = _Run(self, (_portable(_job.build(job, defaults), place) for place, job in enumerate(jobs)))
        try:
            for raw in run.results():
                if raise_errors and (error := error_in(raw)):
                    raise error
                yield Result(raw)
        finally:
            for node in {chunk.node for chunk in run.sent.values()}:
                self._retire(node)

    def close(self) -> None:
        """End the actors, and their jobs."""
        for node in list(self._nodes.values()):
            self._retire(node)

    def __enter__(self) -> Cluster:  # noqa: PYI034 - Python 3.10 has no Self.
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _count_nodes(self) -> None:
        alive = {info["NodeID"]: info for info in ray.nodes() if info["Alive"] and info["Resources"].get("CPU")}
        self._nodes = {id: self._nodes.get(id) or Node(info, self._options) for id, info in alive.items()}
        if not self._nodes:
            raise SandboxError("the Ray cluster has no live node with CPUs: start one", "no_cluster")

    def _retire(self, node: Node, reachable: bool = True) -> None:
        if self._nodes.get(node.id) is not node:
            return
        del self._nodes[node.id]
        with suppress(RayError):
            if reachable:
                ray.get(node.actor.stop.remote(), timeout=_SECONDS_TO_STOP)
        ray.kill(node.actor)


def map(jobs: Iterable[_job.Job], *, raise_errors: bool = True, **defaults: Any) -> Iterator[Result]:
    """`Cluster.map` on actors that last for this call."""
    with Cluster() as cluster:
        yield from cluster.map(jobs, raise_errors=raise_errors, **defaults)


def _portable(fields: dict[str, Any], place: int) -> dict[str, Any]:
    fields.setdefault("id", place)
    if "session_id" in fields or not fields.keys() & {"language", "command", "image"}:
        advice = "a job for a cluster names its language, command or image, and no session"
        raise InvalidJobError(advice, "bad_field", id=fields["id"])
    # The caller cannot read a node's workspace, so files come inline.
    return _job.build({"collect": {"store": False}}, fields)


def _programs(job: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [job, *(job[name] for name in _job.VALIDATORS if name in job)]


def _choice(job: Mapping[str, Any]) -> _ImageChoice:
    return job.get("image"), job.get("language"), None if job.keys() & {"image", "language"} else job.get("filename")


@dataclass
class _Chunk:
    jobs: list[dict[str, Any]]
    node: Node
    attempt: int


class _Run:
    """One call of map. A chunk is either sent or waiting, so no result can arrive twice."""

    def __init__(self, cluster: Cluster, jobs: Iterator[dict[str, Any]]) -> None:
        self.cluster, self.jobs = cluster, jobs
        self.sent: dict[Any, _Chunk] = {}
        self.lost: deque[_Chunk] = deque()
        self.digests: dict[_ImageChoice, dict[Node, str | None]] = {}
        self.next_census = 0.0

    def results(self) -> Iterator[Mapping[str, Any]]:
        while True:
            self.fill()
            if not self.sent and not self.lost:
                return
            for reference in ray.wait(list(self.sent), timeout=_SECONDS_BETWEEN_CENSUSES)[0]:
                yield from self.receive(reference)

    def fill(self) -> None:
        if time.monotonic() >= self.next_census or not self.cluster._nodes:
            self.cluster._count_nodes()
            self.next_census = time.monotonic() + _SECONDS_BETWEEN_CENSUSES
        load = Counter(chunk.node for chunk in self.sent.values())
        for level in range(CHUNKS_PER_NODE):
            for node in [node for node in self.cluster._nodes.values() if load[node] <= level]:
                chunk = self.lost.popleft() if self.lost else _Chunk(list(islice(self.jobs, node.chunk_size)), node, 0)
                if not chunk.jobs:
                    return
                for choice in {_choice(program) for job in chunk.jobs for program in _programs(job)}:
                    self.check_image(choice)
                self.sent[node.actor.run.remote(chunk.jobs)] = _Chunk(chunk.jobs, node, chunk.attempt + 1)

    def check_image(self, choice: _ImageChoice) -> None:
        """Have the nodes that were not yet asked run `true` in the image, which also warms it."""
        digests = self.digests.setdefault(choice, {})
        probe = {"command": ["true"], "image": choice[0], "language": choice[1], "filename": choice[2]}
        asked = {node: node.actor.run.remote([probe]) for node in self.cluster._nodes.values() if node not in digests}
        for node, reference in asked.items():
            try:
                [raw] = self.get(node, reference)
            except _LOST:
                self.cluster._retire(node, reachable=False)
                continue
            if raw["status"] == "sandbox_error":
                raise SandboxError(f"node {node.name}: {raw['message']}", raw["reason"])
            self.record_digest(choice, node, _digest(raw))

    def record_digest(self, choice: _ImageChoice, node: Node, digest: str | None) -> None:
        digests = self.digests[choice]
        first, expected = next(iter(digests.items()), (node, digest))
        if digest != expected:
            raise SandboxError(
                f"the image for {next(filter(None, choice), 'commands')!r} is {expected or 'missing'} on {first.name} and "
                f"{digest or 'missing'} on {node.name}: export it from one node, and import it on the others",
                "image_mismatch",
            )
        digests[node] = digest

    def receive(self, reference: Any) -> list[Mapping[str, Any]]:
        chunk = self.sent.pop(reference)
        try:
            results = self.get(chunk.node, reference)
        except (*_LOST, SandboxError) as error:
            self.cluster._retire(chunk.node, reachable=isinstance(error, SandboxError))
            if chunk.attempt == _ATTEMPTS:
                ids = [job["id"] for job in chunk.jobs]
                raise SandboxError(f"the jobs {ids} were lost {_ATTEMPTS} times: {error}", "node_lost") from error
            self.lost.append(chunk)
            return []
        for job, raw in zip(chunk.jobs, results, strict=True):
            if digest := _digest(raw):  # The image may have been replaced since the check.
                self.record_digest(_choice(job), chunk.node, digest)
        return results

    def get(self, node: Node, reference: Any) -> list[Mapping[str, Any]]:
        try:
            results: list[Mapping[str, Any]] = ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, HutchError):
                raise type(error.cause)(f"node {node.name}: {error.cause}", error.cause.reason) from None
            raise
        return results


def _digest(raw: Mapping[str, Any]) -> str | None:
    digest: str | None = raw.get("isolation", {}).get("image_digest")
    return digest
