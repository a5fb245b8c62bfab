"""DP-SGD for a GAN's critics (Abadi et al. 2016)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from ...data import Floats, Ints
from ..neural import _core as core
from ..neural.adversarial import Game
from .gan import PrivateGAN
from .ledger import Ledger

HIGHEST_RATE = 0.25


@dataclass
class Clipped(PrivateGAN):
    """`batch_size` is the mean size of a real batch, and `clip` bounds each row's gradient.

    Listed first among a class's bases, it gives the training settings of `Adversarial`, with their
    large batches, in place of the method's own.
    """

    wasserstein: ClassVar[bool] = True

    clip: PositiveFloat = 1.0

    def game(
        self, known: core.Rows, real: core.Rows, ledger: Ledger, training: core.Training
    ) -> Game:
        return ClippedGame(self, known, real, ledger, training)

    def doubt(self, scores: core.Tensor) -> core.Tensor:
        """Each row's loss, if it should score high."""
        return -scores if self.wasserstein else core.surprises(scores)

    def generator_loss(self, critic: core.Critic, fake: core.Tensor, game: Game) -> core.Tensor:
        return self.doubt(critic(fake, game.noise)).mean()


class ClippedGame(Game):
    """All the critics' gradients are clipped as one vector. The penalty applies to fakes alone, and
    only to slopes above 1: clipped gradients are too weak to turn a slope that is held at 1.

    The real batch draws nothing from the fit's own stream, whose state would betray its size.
    """

    method: Clipped

    def __init__(
        self,
        method: Clipped,
        known: core.Rows,
        real: core.Rows,
        ledger: Ledger,
        training: core.Training,
    ) -> None:
        super().__init__(method, known, training)
        self._real, self._chance = real, ledger.chance
        rate = min(method.batch_size / len(known), HIGHEST_RATE)
        self._steps = ledger.steps(rate, self.critic_steps)
        self._expected = self._steps.rate * len(known)
        self._sizes = [tensor.numel() for tensor in self.judging.tensors]

    def draw(self) -> tuple[Ints, Floats]:
        return self._steps.take(len(self._real), sum(self._sizes))

    def critic_step(self) -> None:
        batch, noise = self.draw()
        with core.untracked():
            fake = self.fake().rows
        # Fakes are clipped too, or they would outweigh the real rows.
        losses = [self.clipped(fake, -1) / len(fake)]
        if len(batch):
            losses.append(self.clipped(self._with_conditions(batch), 1) / self._expected)
        if self.method.wasserstein:
            losses += [
                core.penalty(critic, fake[:, seen], self.noise, one_sided=True)
                for critic, seen in self.critics
            ]
        self.descend(losses, noise)

    def descend(self, losses: list[core.Tensor], noise: Floats) -> None:
        scaled = (noise * (self.method.clip / self._expected)).astype(np.float32)
        noises = self.judging.constant(scaled).split(self._sizes)
        gradients = zip(self.critic_optimiser.gradients(*losses), noises, strict=True)
        self.critic_optimiser.descend([own + added.view(own.shape) for own, added in gradients])

    def clipped(self, rows: core.Tensor, sign: int) -> core.Tensor:
        """The sum of the rows' losses, as real ones or, with a sign of -1, as fakes."""
        taps = core.Taps()
        scores = (critic(rows[:, seen], self.noise, taps)[:, 0] for critic, seen in self.critics)
        return taps.clipped(sum(self.method.doubt(sign * own) for own in scores), self.method.clip)

    def _with_conditions(self, batch: Ints) -> core.Tensor:
        """Each row's condition is its own level, in a column chosen at random."""
        at, rows = self.judging.constant(batch), self._real
        if not self.conditions.width:
            return rows[at]
        column = self.judging.constant(self._chance.integers(self.conditions.groups, len(batch)))
        return core.join(rows[at], self.conditions.one_hot(rows.positions[at, column][:, None]))
