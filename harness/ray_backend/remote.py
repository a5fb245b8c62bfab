"""The task that runs a batch on a worker, and what it tells the driver on the way."""

import pickle
import threading
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import ray

from ..handover import RelayWorker
from ..worker import Failure, Fit, Result
from .board import poster
from .hygiene import Litter, seal
from .versions import mismatch

_workers: dict[str, RelayWorker] = {}
"""That of the last lane, which most often is the next one's too."""
_litter = cache(Litter)


class Job(NamedTuple):
    lane: str
    """Unique among all runs."""
    orders: bytes
    fits: list[tuple[Any, ...]]
    gpu: bool
    sends: bool
    """Whether to hand the models over unscored. Each then comes before its fit's report."""
    step: int
    """The most fits in one report."""
    interval: float
    """Seconds after which a report is due anyway."""
    budget: float
    """Seconds after which the fits that remain go back, for other workers to share."""
    memory_gb: float | None
    board: Any
    key: int


class Report(NamedTuple):
    """Each tells the driver that the next step has begun, which starts its clock."""

    node: str
    results: list[Result]
    loading: bool = False
    handed_over: bool = False
    stranded: bool = False
    last: bool = False
    spoilt: bool = False
    """The process must go. It waits for the driver to end it."""


def run_batch(
    versions: dict[str, str], job: Job, dataset: Any, model: Any
) -> Iterator[Report | str | bytes | None]:
    """The dataset and the model come pickled, so that a worker of another version opens neither."""
    if differences := mismatch(versions):
        yield differences
        return
    seal(job.gpu)
    node, litter = ray.get_runtime_context().get_node_id(), _litter()
    if job.lane not in _workers:
        yield Report(node, [], loading=True)
        _workers.clear()
        _workers[job.lane] = RelayWorker(pickle.loads(dataset), pickle.loads(job.orders), job.gpu)
    worker = _workers[job.lane]
    litter.resume()
    yield Report(node, [])
    results: list[Result] = []
    started = reported = time.monotonic()
    for i, fit in enumerate(job.fits):
        worker.sends, worker.model, worker.stranded = job.sends, model, False
        result = worker.run(Fit(*fit), poster(job.board, job.key + i))
        results.append(_plain(result))
        made, worker.model = worker.model if job.sends else None, None
        if job.sends:
            yield made
        now, spoilt = time.monotonic(), result.spoils_worker
        last = i + 1 == len(job.fits) or now > started + job.budget
        if last or spoilt or len(results) >= job.step or now > reported + job.interval:
            spoilt = spoilt or litter.too_much(job.memory_gb)
            relay = made is not None, worker.stranded
            yield Report(node, results, False, *relay, last=last or spoilt, spoilt=spoilt)
            if spoilt:
                threading.Event().wait()
            if last:
                return
            results, reported = [], now


def _plain(result: Result) -> Result:
    """The driver only stores scores, and unpickles bare tuples several times as fast."""
    cells: list[Any] = [c if isinstance(c, Failure) else [*map(tuple, c)] for c in result.cells]
    return result._replace(cells=cells)
