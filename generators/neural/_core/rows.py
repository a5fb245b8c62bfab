"""The encoded training rows on the device. Levels are stored as positions, not as one-hot runs."""

from collections.abc import Iterator

import numpy as np
import torch

from ....data import Floats
from ..encoding import Coded, Layout
from .kernels import Tensor
from .noise import Noise


class Rows:
    def __init__(self, coded: Coded, layout: Layout, device: torch.device) -> None:
        self.coded, self.layout = coded, layout
        self.counts = np.bincount(coded.positions.ravel(), minlength=layout.levels)
        """How many rows have each level."""
        self.scalars = torch.as_tensor(coded.scalars, dtype=torch.float32, device=device)
        self.positions = torch.as_tensor(coded.positions, device=device)

    def __len__(self) -> int:
        return len(self.scalars)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """As scalars and one-hot runs."""
        split = self.layout.scalars
        batch = self.scalars.new_zeros(len(rows), self.layout.width)
        batch[:, :split] = self.scalars.index_select(0, rows)
        batch[:, split:].scatter_(1, self.positions.index_select(0, rows), 1.0)
        return batch

    def shuffled(self, size: int, noise: Noise) -> Iterator[Tensor]:
        """Batches of row numbers, epoch after epoch. An epoch's last batch may be short."""
        while True:
            yield from noise.permutation(len(self)).split(size)


class Counted(Rows):
    """No rows at all, but counts that stand in for some."""

    def __init__(self, layout: Layout, device: torch.device, counts: Floats, rows: int) -> None:
        none = Coded(np.empty((0, layout.scalars)), np.empty((0, len(layout.groups)), np.intp))
        super().__init__(none, layout, device)
        self.counts, self._rows = counts, rows  # type: ignore[assignment]

    def __len__(self) -> int:
        return self._rows
