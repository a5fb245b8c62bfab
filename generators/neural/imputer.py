"""WLSTM-GAN's imputer: a denoising LSTM autoencoder for numbers, and the mode for levels.

The paper gives no details. Here a row is a sequence of standardised values, each with a flag for
whether it is shown, and the network learns to restore a fifth of them that is hidden.
"""

import numpy as np

from ...data import Floats, Ints, Schema
from ..scaling import Scaling
from . import _core as core

UNITS, BATCH, UPDATES, HIDDEN_SHARE = 64, 128, 600, 0.2
_ROWS_A_PASS = 4096


def impute(values: Floats, schema: Schema, training: core.Training, most: int | None) -> Floats:
    """`values` with every gap filled that can be, after at most `most` updates."""
    values, numeric = values.copy(order="F"), []
    for j, (column, x) in enumerate(zip(schema.modelled, values.T, strict=True)):
        seen, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if column.name in schema.roles.visits:  # To fill it would be to invent a visit.
            continue
        if not schema.is_label(column) and len(seen) > 2:
            numeric.append(j)
        elif len(seen):
            x[np.isnan(x)] = seen[counts.argmax()]
    numbers = values[:, numeric]
    gappy = np.flatnonzero(np.isnan(numbers).any(axis=1))
    if len(gappy):
        scalings = [Scaling.of(x[~np.isnan(x)]) for x in numbers.T]
        scaled = np.column_stack([*map(Scaling.standardised, scalings, numbers.T, strict=True)])
        guesses = _guesses(scaled, gappy, training, min(UPDATES, most or UPDATES))
        guesses, own = (
            np.column_stack([*map(Scaling.restored, scalings, guesses.T, strict=True)]),
            numbers[gappy],
        )
        values[gappy[:, None], numeric] = np.where(np.isnan(own), guesses, own)
    return schema.snapped(values)


def _guesses(numbers: Floats, rows: Ints, training: core.Training, updates: int) -> Floats:
    weights, noise = training.weights(), training.noise
    encoder, decoder = core.LSTM(weights, 2, UNITS), core.LSTM(weights, UNITS, UNITS)
    heads = core.ColumnHeads(weights, UNITS, [1] * numbers.shape[1])
    x = weights.constant(np.nan_to_num(numbers)).float()
    observed = weights.constant(~np.isnan(numbers)).float()

    def restored(x: core.Tensor, shown: core.Tensor) -> core.Tensor:
        code = encoder(core.join((x * shown).T[..., None], shown.T[..., None]))[-1]
        return heads(decoder(code.expand(x.shape[1], -1, -1).contiguous()))

    optimiser = core.Adam(weights, 5e-3)
    for _ in training.updates(updates, reported=False):
        batch = noise.indices(len(x), BATCH)
        shown = observed[batch] * (noise.uniform(BATCH, x.shape[1]) > HIDDEN_SHARE)
        optimiser.step(((restored(x[batch], shown) - x[batch]).square() * observed[batch]).mean())
    with core.untracked():
        parts = [restored(x[at], observed[at]) for at in weights.constant(rows).split(_ROWS_A_PASS)]
    return np.asarray(core.join(*parts, dim=0).cpu().numpy(), float)
