"""The GANs that DP-SGD makes private. Each keeps its networks, and reads no row unpaid.

Numbers are scaled on their bounds, and a gap is a flag. Critics judge single rows, and have no
dropout, which would draw on the fit's stream for each real row.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from ...data import Column, Floats, Schema
from ...data.errors import InputError, located
from ..contract import generator
from ..neural import _core as core
from ..neural.adversarial import Averaging, Network
from ..neural.ctab_gan_plus import Convolutional
from ..neural.ctgan import Residual
from ..neural.wlstm_gan import WLSTMGAN
from .gan import PrivateGAN, private_traits
from .sgd import Clipped


@dataclass
class Residuals(PrivateGAN):
    """CTGAN's generator, and a dense critic."""

    normalises_batches: ClassVar[bool] = True

    embedding_dim: PositiveInt = 128
    generator_dim: tuple[PositiveInt, ...] = (256, 256)
    discriminator_dim: tuple[PositiveInt, ...] = (256, 256)

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        widths = (self.embedding_dim, condition_width, self._layout.width)
        return Residual(weights, *widths, self.generator_dim)

    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        return [(core.DenseCritic(weights, [width, *self.discriminator_dim]), slice(None))]


@generator("dp-ctgan", private_traits(20))
@dataclass
class DPCTGAN(Clipped, Residuals):
    """Private: CTGAN with DP-SGD on its critic (Fang et al. 2022), and noisy conditions."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 2000}
    wasserstein: ClassVar[bool] = False

    averaging: Averaging = 0.99


@generator("dp-wlstm-gan", private_traits(20))
@dataclass
class DPWLSTMGAN(Clipped, WLSTMGAN):
    """Private: WLSTM-GAN with DP-SGD on both critics (Kabir et al. 2025), and no imputer."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 500}
    conditional: ClassVar[bool] = False

    generator_lr: PositiveFloat = 2e-4
    discriminator_steps: PositiveInt = 4
    lstm_units: PositiveInt = 64
    dense_units: PositiveInt = 64
    impute: Literal[False] = False

    def scalars(self, outputs: core.Tensor) -> core.Tensor:
        return outputs.tanh()


@generator("dp-ctab-gan-plus", private_traits(60))
@dataclass
class DPCTABGANPlus(Clipped, Convolutional):
    """Private: CTAB-GAN+ with DP-SGD on its critic, less the losses that read real rows.

    `spikes` declares, by column, the values that many rows share, such as 40 hours a week.
    """

    averaging: Averaging = 0.99
    spikes: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def prepare(self, values: Floats, schema: Schema, training: core.Training) -> Floats:
        with located("spikes"):
            for name, spikes in self.spikes.items():
                column = schema.modelled[schema.locate(name)]
                if column.discrete or not column.valid(np.array(spikes, float)).all():
                    raise InputError(f"give numbers within the bounds of column '{name}'.")
        return values

    def declared_spikes(self, column: Column) -> tuple[float, ...]:
        return self.spikes.get(column.name, ())
