"""The nodes of the cluster as they come and go, and the wait for one that suits a demand."""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from ..placement import Demand, Room, unmet
from .start import PRIVATE_LABEL, worker_environment

SECONDS_BETWEEN_SURVEYS = 1.0
SECONDS_FOR_A_NEW_KIND = 20.0
"""An autoscaler looks at the demand every 5 s. One that has not begun by then has no such node."""
SECONDS_FOR_A_REPLACEMENT = 600.0
"""For a kind of node that the cluster has had, or for its first."""
MOST_SECONDS_TO_LAUNCH = 1800.0


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def is_launching() -> bool:
    """Whether the autoscaler says that it is starting a node."""
    from ray.autoscaler.v2.sdk import get_cluster_status

    try:
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
    except RayError:
        return False
    return bool(status.pending_launches or status.pending_nodes)


def options_for(room: Room) -> dict[str, Any]:
    """Ray's own retries would rerun a batch from the top, and after a lack of memory for ever."""
    taken = {"num_cpus": room.cpus, "num_gpus": room.gpu, "memory": int(room.memory_gb * 1e9)}
    return {**taken, "max_retries": 0, "enable_task_events": False}


def probe(**options: Any) -> Any:
    """A task that does nothing, and that a node without synthgrid can run too."""
    return ray.remote(**options)(lambda: None).remote()


@dataclass
class _Wait:
    probe: Any
    """An autoscaler sees only the demands of tasks."""
    since: float
    launching: float
    over: bool = False


class Nodes:
    """`workers` caps the cores used of a cluster that has more. `wait` is `limits.wait`."""

    def __init__(
        self, workers: int | None, wait: float | None, names: Callable[[Demand], Iterable[str]]
    ) -> None:
        self._workers, self._wait, self._names = workers, wait, names
        self._waits: dict[Demand, _Wait] = {}
        self._met: set[Demand] = set()
        self._surveyed = -math.inf
        self._granted: dict[Demand, Room | None] = {}
        self._kinds: Counter[Room] = Counter()
        self.private = self.capped = False
        self.cores = 1
        self.survey()

    def survey(self) -> bool:
        """Count the nodes again if that is due, and say whether it was."""
        if time.monotonic() < self._surveyed + SECONDS_BETWEEN_SURVEYS:
            return False
        nodes = live_nodes()
        self.private = all(PRIVATE_LABEL.items() <= node["Labels"].items() for node in nodes)
        rooms = [_room(node["Resources"]) for node in nodes]
        cores = sum(room.cpus for room in rooms)
        cap = self._workers or cores
        self.cores, self.capped = max(min(cores, cap), 1), cap < cores
        self._kinds = Counter(r._replace(cpus=min(r.cpus, cap)) for r in rooms if r.cpus)
        self._granted.clear()
        self._surveyed = time.monotonic()
        return True

    def slots(self, room: Room) -> int:
        """How many fits of this size can run at once."""
        fits = sum(count * node.fits(room) for node, count in self._kinds.items())
        return min(fits, self.cores // room.cpus)

    def whole(self, room: Room) -> Room:
        """`room` with all the cores of the largest node that has it, and a GPU to itself."""
        cpus = max(node.cpus for node in self._kinds if node.fits(room))
        return room._replace(cpus=cpus, gpu=math.ceil(room.gpu))

    def environment(self, threads: int, purpose: str = "") -> dict[str, Any]:
        """Tasks with different environments never share a process."""
        if self.private and threads == 1 and not purpose:
            return {}  # The workers that Ray has started already have it.
        variables = worker_environment(threads) | {"SYNTHGRID_PURPOSE": purpose}
        return {"runtime_env": {"env_vars": variables}}

    def grant(self, demand: Demand) -> Room | None:
        """What a fit gets now; None while no node suits it."""
        if demand not in self._granted:
            self._granted[demand] = self._grant(demand)
        return self._granted[demand]

    def await_grant(self, demand: Demand) -> Room:
        try:
            while (room := self.grant(demand)) is None:
                self.refuse_if_hopeless(demand)
                time.sleep(SECONDS_BETWEEN_SURVEYS)
                self.survey()
            return room
        finally:
            self.stop_waiting()

    def refuse_if_hopeless(self, demand: Demand) -> None:
        if self.grant(demand) is None and (self.private or self._waits[demand].over):
            named = demand if any(node.gpu for node in self._kinds) else demand.on_cpu
            raise unmet(self._names(demand), named, self._kinds)

    def stop_waiting(self, but_for: Iterable[Demand] = ()) -> None:
        for demand in self._waits.keys() - but_for:
            ray.cancel(self._waits.pop(demand).probe)

    def _grant(self, demand: Demand) -> Room | None:
        if room := demand.granted(self._kinds):
            self._met.add(demand)
            self.stop_waiting(but_for=self._waits.keys() - {demand})
            return room
        fallback = None
        if demand.most.gpu and not any(node.gpu for node in self._kinds):
            fallback = demand.on_cpu.granted(self._kinds)
        return fallback if self.private or self._has_waited(demand, bool(fallback)) else None

    def _has_waited(self, demand: Demand, falls_back: bool) -> bool:
        now, patience = time.monotonic(), self._wait
        if patience is None:
            replaced = not (falls_back or (self._kinds and demand not in self._met))
            patience = SECONDS_FOR_A_REPLACEMENT if replaced else SECONDS_FOR_A_NEW_KIND
        if demand not in self._waits:
            self._waits[demand] = _Wait(probe(**options_for(demand.least)), now, now)
            then = ", then using CPUs" if falls_back else ""
            print(
                f"No node has room for a fit of {', '.join(self._names(demand))} ({demand.least}). "
                f"Waiting {patience:g} s for one (limits.wait){then}.",
                file=sys.stderr,
            )
        wait = self._waits[demand]
        if not wait.over and patience and now < wait.since + MOST_SECONDS_TO_LAUNCH:
            wait.launching = now if is_launching() else wait.launching
        wait.over = now >= wait.launching + patience
        return wait.over


def _room(resources: dict[str, float]) -> Room:
    cpus, gpus, memory = (resources.get(name, 0) for name in ("CPU", "GPU", "memory"))
    return Room(int(cpus), gpus, math.floor(memory / 1e8) / 10)
