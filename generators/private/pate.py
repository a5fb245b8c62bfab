"""PATE-GAN (Jordon et al. 2019) and PATE-CTGAN (Rosenblatt et al. 2020).

Each row is dealt once, at random, to one teacher. The critic is a student that sees only fakes,
labelled by the teachers' noisy vote. The noise is Gaussian, and the number of votes is fixed
beforehand, since the papers' bound that depends on the votes' margins is itself private.

A teacher votes for the fakes that it finds more real than their mean. Asked whether they are real,
as in the papers, teachers soon all say no, and the student then hears nothing but noise.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from ..contract import generator
from ..neural import _core as core
from ..neural.adversarial import Averaging, FromNoise, Game, Network
from .gan import private_traits
from .ledger import Ledger, deviation
from .sgd_gans import Residuals

ROWS_A_TEACHER, FEWEST_TEACHERS, MOST_TEACHERS = 25, 10, 1000


@dataclass
class Taught(Residuals):
    """In each of the critic's steps, the teachers learn and then vote on `batch_size` fakes."""

    usual_budget: ClassVar[dict[str, int]] = {"updates": 500}

    batch_size: PositiveInt = 64
    generator_lr: PositiveFloat = 5e-5
    discriminator_lr: PositiveFloat = 3e-4
    discriminator_dim: tuple[PositiveInt, ...] = (128, 128)
    averaging: Averaging = 0.99
    teachers: Annotated[int, Field(ge=1, le=10_000)] | None = None
    teacher_units: PositiveInt = 8
    teacher_lr: PositiveFloat = 1e-2

    def game(
        self, known: core.Rows, real: core.Rows, ledger: Ledger, training: core.Training
    ) -> Game:
        return TaughtGame(self, known, real, ledger, training)

    def generator_loss(self, critic: core.Critic, fake: core.Tensor, game: Game) -> core.Tensor:
        return core.surprise(critic(fake, game.noise))


class TaughtGame(Game):
    """The teachers alone hold real rows, and only `vote` reads them."""

    method: Taught

    def __init__(
        self,
        method: Taught,
        known: core.Rows,
        real: core.Rows,
        ledger: Ledger,
        training: core.Training,
    ) -> None:
        super().__init__(method, known, training)
        usual = int(np.clip(len(known) // ROWS_A_TEACHER, FEWEST_TEACHERS, MOST_TEACHERS))
        self._count, self._ledger = method.teachers or usual, ledger
        self.owner = ledger.chance.integers(self._count, len(real))
        settings = (self._count, method.teacher_units, method.teacher_lr)
        self.teachers = core.Teachers(real, self.owner, *settings, self.noise)
        votes = self.critic_steps * method.batch_size
        self._rho = ledger.left / votes
        ledger.figures |= {
            "teachers": self._count,
            "votes": votes,
            "vote_noise": deviation(self._rho),
        }

    def vote(self, fakes: core.Tensor) -> core.Tensor:
        """1 for a fake that passes for real, and else -1. One patient sways one teacher."""
        # Together the counts move by the root of their number.
        noise = self._ledger.noise(self._rho * len(fakes), len(fakes)) * len(fakes) ** 0.5
        margins = self.teachers.votes(fakes) + self.judging.constant(noise - self._count / 2)
        return margins.sign().float()

    def critic_step(self) -> None:
        with core.untracked():
            fakes, lesson = self.fake().rows, self.fake().rows
        width = self.rows.layout.width
        self.teachers.learn(lesson[:, :width])
        ((student, _),) = self.critics
        labels = self.vote(fakes[:, :width])
        self.critic_optimiser.step(core.surprise(labels * student(fakes, self.noise)[:, 0]))


@generator("pate-gan", private_traits(20))
@dataclass
class PATEGAN(Taught):
    """Private: a GAN whose critic learns only from the noisy votes of teachers."""

    conditional: ClassVar[bool] = False
    normalises_batches: ClassVar[bool] = False

    generator_dim: tuple[PositiveInt, ...] = (128, 128)

    def network(self, weights: core.Weights, condition_width: int) -> Network:
        return FromNoise(weights, [self.embedding_dim, *self.generator_dim, self._layout.width])


@generator("pate-ctgan", private_traits(20))
@dataclass
class PATECTGAN(Taught):
    """Private: PATE-GAN with CTGAN's generator, and conditions from noisy counts."""
