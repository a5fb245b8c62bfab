"""One layer of a Transformer's encoder (Vaswani et al. 2017)."""

from .kernels import Tensor, attend
from .layers import Dense, LayerNorm, Linear, Weights
from .noise import Noise


class Attention:
    """On sequences x tokens x width. torch's own layer draws from the global random stream."""

    def __init__(
        self, weights: Weights, width: int, heads: int, hidden: int, dropout: float = 0.0
    ) -> None:
        self._heads, self._dropout = heads, dropout
        self._project, self._merge = (
            Linear(weights, width, 3 * width),
            Linear(weights, width, width),
        )
        self._feed = Dense(weights, [width, hidden, width])
        self._norms = LayerNorm(weights, width), LayerNorm(weights, width)

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        parts = self._project(x).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        attended = attend(*parts.contiguous()).transpose(1, 2).flatten(2)
        x = self._norms[0](x + self._dropped(self._merge(attended), noise))
        return self._norms[1](x + self._dropped(self._feed(x), noise))

    def _dropped(self, x: Tensor, noise: Noise) -> Tensor:
        return x * noise.dropout(self._dropout, *x.shape) if self._dropout else x
