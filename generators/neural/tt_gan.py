"""TT-GAN (Kang, Ko and Ryu 2024): CTGAN, with a Transformer's encoder for its generator.

As the paper describes, each column is a token and attention runs between columns. The authors' code
passes a whole batch as one sequence, so that its attention runs between rows; `attention: rows`
gives that form. The paper's discretiser and converter are the wrapper `discretise`, and its fit for
each class is `per-class`.

The authors keep CTGAN's critic and test the best checkpoint of 2,000 epochs. With that critic a
short fit learns few links, so ours has no packs or dropout and takes more steps. The generator's
weights are averaged.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import PositiveFloat, PositiveInt

from ..contract import Span, generator
from . import _core as core
from .adversarial import Averaging, Network
from .base import neural_traits
from .ctgan import SPACE, Conditional, Dropout

TRAITS = neural_traits(140, version=2, **SPACE, layers=Span(1, 4), token_dim=[16, 32, 64])


@generator("tt-gan", TRAITS)
@dataclass
class TTGAN(Conditional):
    """A conditional GAN with attention between columns. The sizes apply to that form alone."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 5000}

    batch_size: PositiveInt = 128
    generator_lr: PositiveFloat = 5e-4
    discriminator_lr: PositiveFloat = 1e-3
    discriminator_steps: PositiveInt = 3
    averaging: Averaging = 0.99
    discriminator_dropout: Dropout = 0.0
    pac: PositiveInt = 1
    raw_frequencies: bool = True
    attention: Literal["columns", "rows"] = "columns"
    token_dim: PositiveInt = 32
    layers: PositiveInt = 2
    heads: PositiveInt = 4
    hidden_dim: PositiveInt = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.token_dim % self.heads:
            raise ValueError(f"token_dim must be a multiple of heads ({self.heads})")

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        inputs = self.embedding_dim + condition_width
        if self.attention == "rows":
            return BetweenRows(weights, self, inputs, self._layout.width)
        return BetweenColumns(weights, self, inputs, self._encoding.columns())


class BetweenColumns:
    def __init__(
        self, weights: core.Weights, sizes: TTGAN, inputs: int, columns: list[list[int]]
    ) -> None:
        self._noise, width = sizes.embedding_dim, sizes.token_dim
        self._tokens = core.Linear(weights, inputs, len(columns) * width)
        self._embeddings = weights.normal(0.1, len(columns), width)
        self._layers = [
            core.Attention(weights, width, sizes.heads, sizes.hidden_dim)
            for _ in range(sizes.layers)
        ]
        self._heads = core.ColumnHeads(weights, width, [len(column) for column in columns])
        self._order = weights.constant([at for column in columns for at in column]).argsort()

    def __call__(self, condition: core.Tensor, noise: core.Noise) -> core.Tensor:
        x = self._tokens(core.join(noise.normal(len(condition), self._noise), condition))
        x = x.view(len(x), *self._embeddings.shape) + self._embeddings
        for layer in self._layers:
            x = layer(x, noise)
        return self._heads(x.transpose(0, 1)).index_select(1, self._order)


class BetweenRows:
    """Six layers at torch's default sizes. Dropout stays on in sampling, as the authors have it."""

    def __init__(self, weights: core.Weights, sizes: TTGAN, inputs: int, width: int) -> None:
        self._noise, self._batch = sizes.embedding_dim, sizes.batch_size
        heads = max(n for n in range(1, math.isqrt(inputs) + 1) if inputs % n == 0)
        self._layers = [core.Attention(weights, inputs, heads, 2048, dropout=0.1) for _ in range(6)]
        self._last = core.Linear(weights, inputs, width)

    def __call__(self, condition: core.Tensor, noise: core.Noise) -> core.Tensor:
        rows, outputs = core.join(noise.normal(len(condition), self._noise), condition), []
        for x in rows[None].split(self._batch, dim=1):
            for layer in self._layers:
                x = layer(x, noise)
            outputs.append(self._last(x[0]))
        return core.join(*outputs, dim=0)
