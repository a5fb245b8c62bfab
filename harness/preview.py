"""A dry run: the size of a spec's grid and what its fits ask for, with no Ray and no results."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from .backlog import Backlog
from .grid import build_grid
from .render import Page
from .spec import SpecLike, read_spec


@dataclass(frozen=True)
class Preview:
    cells: int
    generators: pd.DataFrame = field(repr=False)
    """For each: its cells, its fits, and the `cpus`, `gpu` and `memory_gb` that one fit wants."""

    def page(self) -> Page:
        table = self.generators
        cpus, gpus, gb = (table["fits"] @ table[name] for name in ("cpus", "gpu", "memory_gb"))
        rows = [
            [name, f"{cells:,}", f"{fits:,}", *(f"{value:g}" if value else "-" for value in room)]
            for name, cells, fits, *room in table.itertuples(index=False)
        ]
        note = f"All fits at once would take {cpus:,} CPUs"
        note += f", {gpus:,g} GPUs" * bool(gpus) + f", {gb:,g} GB" * bool(gb) + "."
        note += " With no GPU, fits run on CPUs." * bool(gpus)
        title = f"{self.cells:,} cells, {table['fits'].sum():,} fits, and what each fit wants"
        return Page(title, [*table.columns], rows, note)


def dry_run(spec: SpecLike) -> Preview:
    """Check a spec whole, and count its cells and fits. Nothing runs and nothing is written."""
    grid = build_grid(*read_spec(spec))
    every = [*map(grid.planned, grid.series)]
    cells, fits = Counter[object](), Counter[object]()
    for series, mask in zip(grid.series, every, strict=True):
        cells[series.generator] += int(mask.sum())
    for lane in Backlog(grid, every).lanes:
        fits[lane.orders.generator] += lane.unfinished
    rows = (
        {"generator": recipe.name, "cells": cells[recipe], "fits": fits[recipe]}
        | demand.most._asdict()
        for recipe, demand in grid.demands.items()
    )
    return Preview(cells.total(), pd.DataFrame(rows))
