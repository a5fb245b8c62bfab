"""What a generator's fits ask of a node, and what they get of the nodes that there are."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from ..data import InputError
from ..data.errors import located
from ..data.settings import validating
from ..generators import GENERATORS
from .recipes import Recipe
from .spec import Resources


class Room(NamedTuple):
    """What a fit takes, or what a node has."""

    cpus: int = 1
    gpu: float = 0.0
    memory_gb: float = 0.0

    def fits(self, fit: Room) -> int:
        """How many of `fit` this holds at once. A share lies within one GPU."""
        counts = [self.cpus // fit.cpus]
        if fit.gpu:
            counts.append(
                int(self.gpu) * int(1 / fit.gpu) if fit.gpu < 1 else int(self.gpu / fit.gpu)
            )
        if fit.memory_gb:
            counts.append(int(self.memory_gb / fit.memory_gb))
        return min(counts)

    def __str__(self) -> str:
        parts = [f"{self.cpus} CPU{'s' * (self.cpus != 1)}"]
        parts += [f"{self.gpu:g} GPU{'s' * (self.gpu > 1)}"] if self.gpu else []
        parts += [f"{self.memory_gb:g} GB"] if self.memory_gb else []
        return ", ".join(parts)


class Demand(NamedTuple):
    """What a generator declares is cut down to the nodes. What a spec says is not."""

    most: Room = Room()
    least: Room = Room()

    @classmethod
    def of(cls, generator: Recipe, given: Resources) -> Self:
        traits = generator.traits
        with located("traits"), validating():
            declared = Resources(cpus=traits.cpus, gpu=traits.gpu, memory_gb=traits.memory_gb)
        if given.gpu and not traits.gpu and generator.maker in (None, *GENERATORS.all().values()):
            raise InputError(f"{generator.name} cannot use a GPU. Leave out `resources.gpu`.")
        firm = given.model_dump(exclude_none=True)
        most = Room(**declared.model_dump() | firm)
        return cls(most, Room(gpu=min(most.gpu, 1))._replace(**firm))

    @property
    def on_cpu(self) -> Demand:
        return Demand(self.most._replace(gpu=0.0), self.least._replace(gpu=0.0))

    @property
    def scoring(self) -> Demand:
        """Of a model that has left its GPU."""
        return Demand(*(Room(memory_gb=room.memory_gb) for room in self))

    def granted(self, nodes: Iterable[Room]) -> Room | None:
        """The most that one of the nodes can give; None if that is too little."""
        offers = (
            Room(min(self.most.cpus, cpus), min(self.most.gpu, gpu), min(self.most.memory_gb, gb))
            for cpus, gpu, gb in nodes
        )
        return max((offer for offer in offers if _covers(offer, self.least)), default=None)


def _covers(offer: Room, least: Room) -> bool:
    return all(have >= need for have, need in zip(offer, least, strict=True))


def unmet(names: Iterable[str], demand: Demand, nodes: Iterable[Room]) -> InputError:
    kinds = "; ".join(map(str, sorted({*nodes}, reverse=True)[:5])) or "no CPU"
    mend = "Lower `resources` in the spec, or add" if demand.least != Room() else "Add"
    return InputError(
        f"no node has room for a fit of {', '.join(names)} ({demand.least}). The nodes have, "
        f"within any --workers: {kinds}. {mend} a node that suits it, and run the same command."
    )
