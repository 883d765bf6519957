"""Which parts are on in each generated row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import comb

from lime_cli.rows import Bools, Floats, Ints

_STEPS = 2**16  # of a uniform: two bytes each keep the draws for a long text small
# The probe switches off about this share of the parts, and at least one.
_PROBE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Switches:
    on: Bools  # (rows, parts)
    # Where the rows are all the combinations, the chance of drawing each.
    prior: Floats | None = None

    @property
    def nbytes(self) -> int:
        return self.on.nbytes + 32 * len(self.on)

    @cached_property
    def shares(self) -> Floats:
        """Of the parts that are on in each row."""
        parts = self.on.shape[1]
        return np.count_nonzero(self.on, axis=1) / parts if parts else np.ones(len(self.on))

    @cached_property
    def distinct(self) -> tuple[Ints, Ints]:
        """A row of each kind, and the place of every row among those."""
        packed = np.packbits(np.pad(self.on, ((0, 0), (0, 1))), axis=1)  # at least one byte
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        return np.unique(keys, return_index=True, return_inverse=True)[1:]


def random_switches(generator: np.random.Generator, rows: int, parts: int, chance: float | None) -> Switches:
    """Without a `chance`, each row has its own, which makes every number of parts equally likely.

    Sobol points would gain nothing: cut down to on and off, they balance many parts worse than chance does.
    """
    chances = generator.random((rows, 1)) if chance is None else np.array(chance)
    return Switches(
        generator.integers(_STEPS, size=(rows, parts), dtype=np.uint16) < (chances * _STEPS).astype(np.uint16)
    )


def every_combination(parts: int, chance: float | None) -> Switches:
    """What `random_switches` tends to with ever more rows."""
    on = (np.arange(2**parts)[:, None] >> np.arange(parts)) % 2 == 0
    counts = on.sum(axis=1)
    prior = 1 / comb(parts, counts) if chance is None else chance**counts * (1 - chance) ** (parts - counts)
    return Switches(on, prior / prior.max())


def near_the_query(generator: np.random.Generator, rows: int, parts: int) -> Switches:
    on = random_switches(generator, rows, parts, 1 - _PROBE_SHARE).on
    if parts:
        whole = np.flatnonzero(on.all(axis=1))
        on[whole, generator.integers(parts, size=len(whole))] = False
    return Switches(on)
