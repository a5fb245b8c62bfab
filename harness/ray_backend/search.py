"""A random search with Ray Tune, which keeps nothing on disk and prints nothing."""

import faulthandler
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple
from unittest import mock

import ray
from ray import tune
from ray.tune.search.basic_variant import BasicVariantGenerator

from ...generators import Span
from ..placement import Room
from .hygiene import seal
from .start import private_folder
from .versions import mismatch, refusal, versions

Outcome = dict[str, Any]
"""What one trial gives, in plain types."""

Space = Mapping[str, Span | list[Any]]

_FIRST = "is the first trial"
_ENVIRONMENT = {"TUNE_DISABLE_SIGINT_HANDLER": "1", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}


class Budget(NamedTuple):
    trials: int
    seed: int
    seconds: float | None
    """For one trial."""
    workers: int | None


def _domain(values: Span | list[Any]) -> Any:
    if not isinstance(values, Span):
        return tune.choice(range(len(values)))  # Tune would take a tuple or a mapping apart.
    if isinstance(values.low, int) and isinstance(values.high, int):
        return (tune.lograndint if values.log else tune.randint)(values.low, values.high + 1)
    return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)


def _point(space: Space, first: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    drawn = {
        name: config[name] if isinstance(values, Span) else values[config[name]]
        for name, values in space.items()
    }
    return drawn | first if config[_FIRST] else drawn


def _trial(
    config: dict[str, Any],
    evaluate: Callable[[dict[str, Any]], Outcome],
    seconds: float | None,
    driver: dict[str, str],
) -> None:
    if differences := mismatch(driver):
        tune.report({"mismatch": differences})
        return
    seal(gpu=bool(ray.get_gpu_ids()))
    if seconds:  # A trial that hangs, even in compiled code, ends its process.
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    outcome = evaluate(config)
    faulthandler.cancel_dump_traceback_later()
    tune.report({"outcome": [outcome]})


class _Counter(tune.Callback):  # type: ignore[misc]
    def __init__(self, finished: Callable[[int], None]) -> None:
        self._finished, self._count = finished, 0

    def on_trial_complete(self, **_: Any) -> None:
        self._count += 1
        self._finished(self._count)

    on_trial_error = on_trial_complete


@contextmanager
def _quiet() -> Iterator[None]:
    """A dead trial is in the results, so Tune need not print its trace."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with (
            mock.patch.dict(os.environ, _ENVIRONMENT),
            open(os.devnull, "w") as nowhere,
            redirect_stdout(nowhere),
        ):
            yield
    finally:
        logger.setLevel(level)


def random_search(
    evaluate: Callable[[dict[str, Any], bool], Outcome],
    space: Space,
    first: dict[str, Any],
    room: Room,
    budget: Budget,
    finished: Callable[[int], None],
) -> list[tuple[dict[str, Any], Outcome | None]]:
    """Each point tried, from `first` on, with its outcome; None if its process died."""
    trainable = tune.with_parameters(
        _trial,
        evaluate=lambda config: evaluate(_point(space, first, config), room.gpu > 0),
        seconds=budget.seconds,
        driver=versions(),
    )
    domains = {name: _domain(values) for name, values in space.items()}
    searcher = BasicVariantGenerator(
        [{_FIRST: True}], max_concurrent=budget.workers or 0, random_state=budget.seed
    )
    resources = {"cpu": room.cpus, "gpu": room.gpu, "memory": int(room.memory_gb * 1e9)}
    with private_folder() as folder, _quiet():
        results = tune.Tuner(
            tune.with_resources(trainable, resources),
            param_space=domains | {_FIRST: tune.choice([False])},
            tune_config=tune.TuneConfig(
                num_samples=budget.trials, search_alg=searcher, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                name="search", storage_path=str(folder), verbose=0, callbacks=[_Counter(finished)]
            ),
        ).fit()
        for result in results:
            if "mismatch" in (result.metrics or ()):
                raise refusal(result.metrics["mismatch"])
        return [
            (
                _point(space, first, result.config),
                None if result.error else result.metrics["outcome"][0],
            )
            for result in results
        ]
