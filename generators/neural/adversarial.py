"""The training step of every GAN here. By default it is a WGAN-GP with no condition."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ..contract import Span
from . import _core as core
from .base import ROWS_A_PASS, Neural

type Tensor = core.Tensor
"""The fields of a class are read as it is made, and an alias is not: torch stays unloaded."""
type Network = Callable[[core.Tensor, core.Noise], core.Tensor]
"""From one-hot conditions, which may have no columns, to a row's outputs before activation."""

Averaging = Annotated[float, Field(ge=0, lt=1)]
"""Above 0, the generator's final weights are their running average with this decay."""

RATES: dict[str, Any] = dict.fromkeys(
    ["generator_lr", "discriminator_lr"], Span(2e-5, 2e-3, log=True)
)


class FromNoise:
    """A dense generator with no condition."""

    def __init__(self, weights: core.Weights, widths: Sequence[int]) -> None:
        self._noise, self._layers = widths[0], core.Dense(weights, widths)

    def __call__(self, condition: core.Tensor, noise: core.Noise) -> core.Tensor:
        return self._layers(noise.normal(len(condition), self._noise))


class Batch(NamedTuple):
    """Fake rows as a critic sees them: the outputs, and then the condition."""

    rows: Tensor
    asked: Tensor
    """The conditions, as positions."""
    outputs: Tensor
    """Before activation."""


@dataclass
class Adversarial(Neural):
    """An update is `discriminator_steps` steps of the critic and one of the generator."""

    betas: ClassVar[tuple[float, float]] = (0.5, 0.9)
    eps: ClassVar[float] = 1e-8
    normalises_batches: ClassVar[bool] = False

    generator_lr: PositiveFloat = 2e-4
    generator_decay: NonNegativeFloat = 0.0
    discriminator_lr: PositiveFloat = 2e-4
    discriminator_decay: NonNegativeFloat = 0.0
    discriminator_steps: PositiveInt = 1
    averaging: Averaging = 0.0

    @abstractmethod
    def network(self, weights: core.Weights, condition_width: int) -> Network: ...

    @abstractmethod
    def critics(self, weights: core.Weights, width: int) -> list[tuple[core.Critic, slice]]:
        """Each with the columns that it sees."""

    def conditions(self, rows: core.Rows, sampling: bool) -> core.Conditions:
        return core.Conditions(rows, 0, False)

    def scalars(self, outputs: core.Tensor) -> core.Tensor:
        return outputs.tanh()

    def levels(self, logits: core.Tensor, noise: core.Noise) -> core.Tensor:
        return self._heads.gumbel_softmax(logits, noise)

    def between(self, real: core.Tensor, fake: core.Tensor, noise: core.Noise) -> core.Tensor:
        """Where the penalty applies. Each row is a pack."""
        return real.lerp(fake, noise.uniform(len(real), 1))

    def critic_loss(
        self, critic: core.Critic, real: core.Tensor, fake: core.Tensor, noise: core.Noise
    ) -> core.Tensor:
        packs = (rows.reshape(len(rows) // critic.pac, -1) for rows in (real, fake))
        between = self.between(next(packs), next(packs), noise).view(real.shape)
        return core.wasserstein_loss(critic, real, fake, between, noise)

    def generator_loss(self, critic: core.Critic, fake: core.Tensor, game: Game) -> core.Tensor:
        return -critic(fake, game.noise).mean()

    def play(self, game: Game, count: int) -> None:
        for _ in game.training.updates(count):
            game.update()

    def train(self, rows: core.Rows, training: core.Training) -> None:
        self.contest(Game(self, rows, training))

    def contest(self, game: Game) -> None:
        rows, training = game.rows, game.training
        self._network, self._conditions = game.network, self.conditions(rows, sampling=True)
        self.play(game, game.updates)
        if game.average:
            game.average.adopt()
        if self.normalises_batches:
            with core.untracked():  # This batch fixes the statistics.
                asked = game.conditions.draw(2 * ROWS_A_PASS, training.noise)
                self._network(game.conditions.one_hot(asked), training.noise)

    def generate(self, n: int, noise: core.Noise, wanted: Sequence[int]) -> core.Tensor:
        conditions = self._conditions
        asked = conditions.draw(n, noise, wanted if conditions.width else ())
        scalars, logits = self._heads.split(self._network(conditions.one_hot(asked), noise))
        return core.join(self.scalars(scalars), self.draw_levels(logits, noise))

    def draw_levels(self, logits: core.Tensor, noise: core.Noise) -> core.Tensor:
        """As `levels`, but it need only have the same largest entries."""
        return noise.gumbel(*logits.shape).add_(logits)


class Game:
    """What a GAN has only while it trains: the real rows, the critics and the optimisers."""

    def __init__(self, method: Adversarial, rows: core.Rows, training: core.Training) -> None:
        self.method, self.rows, self.training, self.noise = method, rows, training, training.noise
        self.updates = method.budget(len(rows) // method.batch_size)
        self.critic_steps = self.updates * method.discriminator_steps
        self._heads = core.Heads(rows.layout, training.device)
        self.conditions = method.conditions(rows, sampling=False)
        self._matching = core.Matching(rows, self.conditions)
        made, self.judging = training.weights(), training.weights()
        self.network = method.network(made, self.conditions.width)
        self.critics = method.critics(self.judging, rows.layout.width + self.conditions.width)
        self.average = core.Average(made, method.averaging) if method.averaging else None
        self.generator_optimiser, self.critic_optimiser = (
            core.Adam(weights, rate, method.betas, decay, method.eps)
            for weights, rate, decay in (
                (made, method.generator_lr, method.generator_decay),
                (self.judging, method.discriminator_lr, method.discriminator_decay),
            )
        )

    def fake(self) -> Batch:
        method, noise = self.method, self.noise
        asked = self.conditions.draw(method.batch_size, noise)
        condition = self.conditions.one_hot(asked)
        outputs = self.network(condition, noise)
        scalars, logits = self._heads.split(outputs)
        rows = core.join(method.scalars(scalars), method.levels(logits, noise), condition)
        return Batch(rows, asked, outputs)

    def real(self, asked: core.Tensor) -> core.Tensor:
        """Rows that meet the conditions, in another order."""
        asked = asked[self.noise.permutation(len(asked))]
        rows = self.rows[self._matching.draw(asked, self.noise)]
        return core.join(rows, self.conditions.one_hot(asked))

    def critic_step(self) -> None:
        with core.untracked():
            fake = self.fake()
        real = self.last_real = self.real(fake.asked)
        losses = [
            self.method.critic_loss(critic, real[:, seen], fake.rows[:, seen], self.noise)
            for critic, seen in self.critics
        ]
        self.critic_optimiser.step(*losses)

    def update(self, extra: Callable[[Batch], core.Tensor] | None = None) -> None:
        """`extra` adds to the generator's loss."""
        method = self.method
        for _ in range(method.discriminator_steps):
            self.critic_step()
        with self.judging.held():
            fake = self.fake()
            losses = [
                method.generator_loss(critic, fake.rows[:, seen], self)
                for critic, seen in self.critics
            ]
            if self.conditions.width:
                logits = self._heads.split(fake.outputs)[1]
                losses.append(self._heads.cross_entropy(logits, fake.asked))
            self.generator_optimiser.step(*losses, *([extra(fake)] if extra else []))
        if self.average:
            self.average.update()
