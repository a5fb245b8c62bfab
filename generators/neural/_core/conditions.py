"""CTGAN's conditions: a column chosen evenly, then one of its levels."""

from collections.abc import Sequence

import numpy as np
import torch

from .kernels import Tensor
from .noise import Noise
from .rows import Rows


class Conditions:
    """Over the first `groups` runs of levels. With none, every condition is empty.

    A condition is a level's position. It holds no row, so a fitted model may keep it.
    """

    def __init__(self, rows: Rows, groups: int, logarithmic: bool) -> None:
        self.width, self.groups = sum(rows.layout.groups[:groups]), groups
        counts = rows.counts[: self.width]
        chances = np.log1p(counts) if logarithmic else counts.astype(float)
        owner = rows.layout.owner[: self.width]
        cumulative = np.cumsum(chances / np.bincount(owner, chances)[owner])
        self._edges = torch.as_tensor(cumulative / cumulative[-1:], device=rows.scalars.device)

    def draw(self, n: int, noise: Noise, among: Sequence[int] = ()) -> Tensor:
        """n x 1 positions, or n x 0. With `among`, only those, each as often."""
        if among:
            return torch.as_tensor(among, device=noise.device)[noise.indices(len(among), n), None]
        if not self.width:
            return torch.empty(n, 0, dtype=torch.int64, device=noise.device)
        return torch.searchsorted(self._edges, noise.fine(n), right=True)[:, None]

    def one_hot(self, positions: Tensor) -> Tensor:
        vectors = positions.new_zeros(len(positions), self.width, dtype=torch.float32)
        return vectors.scatter_(1, positions, 1.0)


class Matching:
    """For each condition, a training row that meets it."""

    def __init__(self, rows: Rows, conditions: Conditions) -> None:
        self._n, counts = len(rows), rows.counts[: conditions.width]
        by_level = np.argsort(rows.coded.positions.T[: conditions.groups], axis=1, kind="stable")
        self._rows, self._starts, self._counts = (
            torch.as_tensor(array, device=rows.scalars.device)
            for array in (by_level.ravel(), np.cumsum(counts) - counts, counts)
        )

    def draw(self, positions: Tensor, noise: Noise) -> Tensor:
        if not positions.shape[1]:
            return noise.indices(self._n, len(positions))
        levels = positions[:, 0]
        offsets = (noise.fine(len(levels)) * self._counts[levels]).long()
        return self._rows[self._starts[levels] + offsets]
