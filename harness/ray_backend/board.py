"""How far the long fits are: workers post to one small actor, and the driver reads it."""

import time
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

SECONDS_BETWEEN_POSTS = 2.0
_SECONDS_UNTIL_STALE = 60.0


class _Posts:
    def __init__(self) -> None:
        self._posts: dict[int, tuple[float, float]] = {}

    def post(self, key: int, share: float) -> None:
        self._posts[key] = share, time.monotonic()

    def read(self) -> dict[int, float]:
        oldest = time.monotonic() - _SECONDS_UNTIL_STALE
        self._posts = {key: post for key, post in self._posts.items() if post[1] > oldest}
        return {key: share for key, (share, _) in self._posts.items()}


class Board:
    """Nobody ever waits for it, so a run loses nothing but the display if it dies."""

    def __init__(self) -> None:
        # Elsewhere it would keep an idle node from being given up.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        self.actor = ray.remote(num_cpus=0, scheduling_strategy=here)(_Posts).remote()
        self._shares: dict[int, float] = {}
        self._asked, self._due = None, 0.0

    def shares(self) -> dict[int, float]:
        """By the number that the posts carry."""
        if self._asked is None and time.monotonic() > self._due:
            self._asked = self.actor.read.remote()
        if self._asked is not None and ray.wait([self._asked], timeout=0)[0]:
            try:
                self._shares = ray.get(self._asked)
            except RayError:
                self._shares = {}
            self._asked, self._due = None, time.monotonic() + SECONDS_BETWEEN_POSTS / 2
        return self._shares

    def close(self) -> None:
        ray.kill(self.actor)


def poster(actor: Any, key: int) -> Callable[[float], None]:
    """For one fit to call at every step. A quick fit never posts."""
    due = time.monotonic() + SECONDS_BETWEEN_POSTS

    def post(share: float) -> None:
        nonlocal due
        if actor is not None and time.monotonic() > due:
            due = time.monotonic() + SECONDS_BETWEEN_POSTS
            actor.post.remote(key, min(max(float(share), 0.0), 1.0))

    return post
