"""What can make an explanation doubtful: each flag's name in the tables, and its sentence for people."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from lime_cli.errors import listing
from lime_cli.rows import Bools
from lime_cli.tables import FLAG_SEPARATOR


@dataclass(frozen=True)
class Flag:
    name: str
    sentence: str  # with {} for the inputs, if it concerns some

    def about(self, inputs: Iterable[str]) -> tuple[str, ...]:
        """The flag as the tables write it, or nothing if there are no inputs."""
        names = listing((name.replace(FLAG_SEPARATOR, ";") for name in inputs), 5)
        return (f"{self.name}: {names}",) if names else ()

    def by_query(self, holds: Mapping[str, Bools], queries: int) -> list[tuple[str, ...]]:
        """For each query, the flag about the inputs for which it holds."""
        found: list[list[str]] = [[] for _ in range(queries)]
        for name, is_flagged in holds.items():
            for query in is_flagged.nonzero()[0].tolist():
                found[query].append(name)
        return [self.about(names) if names else () for names in found]


FLAGS: dict[str, Flag] = {}


def _flag(name: str, sentence: str) -> Flag:
    FLAGS[name] = Flag(name, sentence)
    return FLAGS[name]


POOR_FIT = _flag(
    "poor fit",
    "Poor fit: the surrogate explains less than half of the model's variation around this query.",
)
FAR = _flag("far from the model", "The surrogate is far from the model at the query itself.")
FEW_SAMPLES = _flag(
    "few effective samples",
    "Too few effective samples carry the fit. Widen the kernel, or use sampling: sobol or more rows.",
)
FLAT = _flag("flat model", "The model is flat around this query, so there is no effect to show.")
COLLINEAR = _flag(
    "collinear inputs", "The sample cannot tell some inputs apart, so their estimates are empty."
)
CLOSE = _flag("too close to rank", "The leading inputs ({}) are too close to rank. Raise sampleSize.")
SIGN = _flag("sign depends on the width", "The sign of {} depends on the kernel width.")
OUTSIDE = _flag("outside the reference range", "The query is outside the reference range on {}.")
UNSEEN = _flag("unseen level", "The query has a level of {} that the model or the reference data lacks.")
BLANK = _flag("unexpected blank", "The query has no value of {}, though every reference row has one.")
IMPUTED = _flag(
    "imputed value", "The value of {} was imputed, so this explains a row that differs from the query."
)
BREAKS = _flag(
    "breaks a constraint", "The query breaks {}. Its values there are held, unless a change mends it."
)
NO_WORDS = _flag("no words", "The text has no words, so there is nothing to remove.")
SCREENED = _flag(
    "terms screened",
    "There are too many terms to fit them all, so only the strongest were. (other) stands for the rest.",
)
CLIPPED = _flag(
    "clipped log-odds",
    "Some probabilities were 0 or 1, so their log-odds were clipped. Use scale: probability.",
)
OPPOSITE = _flag(
    "opposite effects",
    "The average hides an interaction: rows move in opposite ways. Set clusters to see the groups.",
)
CORRELATED = _flag(
    "correlated", "This input goes closely with {}, so its curve rests partly on rows that do not occur."
)
LEVELS_LEFT_OUT = _flag("levels left out", "Some levels of {} are left out.")
ROWS_LEFT_OUT = _flag(
    "reference rows left out", "Reference rows that lack {} are left out, because the model refuses them."
)
NEAR_TIE = _flag("near tie", "Too close to rank: {}.")


def names(cell: str) -> list[str]:
    """The names of the flags in a `Flags` cell."""
    return [flag.partition(": ")[0] for flag in cell.split(FLAG_SEPARATOR) if flag]


def sentences(cell: str) -> list[str]:
    """A `Flags` cell for people. A flag that only a stored run knows is shown as it stands."""
    parts = {flag: flag.partition(": ") for flag in cell.split(FLAG_SEPARATOR) if flag}
    return [
        FLAGS[name].sentence.format(of) if name in FLAGS else flag for flag, (name, _, of) in parts.items()
    ]
