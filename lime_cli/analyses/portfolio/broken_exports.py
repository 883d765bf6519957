"""Noticing an export that has gone wrong, although its rows can be explained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from scipy.special import bdtrc

from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio.columns import Columns, Counts
from lime_cli.analyses.verdicts import LIKE_REFERENCE, Verdict
from lime_cli.data.census import FEWEST_ROWS, Census
from lime_cli.errors import listing
from lime_cli.rows import Floats

_CHANCE = 1e-6  # that rows like the reference rows fail one test
_MOST_NAMED = 5
_FEWEST_CODES = 3
# Each kind of row: the kinds that cannot be it, and what is said of the column.
_SYMPTOMS = {
    "missing": ((), "is blank in {} rows"),
    "special": ((), "holds a special code in {} rows"),
    "zero": (("missing", "special"), "is zero in {} rows that have a value"),
    "unseen": (("missing",), "has a level that the reference data lacks in {} rows that have one"),
    "off_scale": (
        ("missing", "special", "zero"),
        "is off the reference data's scale, as if in another unit, in {} amounts",
    ),
}


def export_verdicts(context: Context, columns: Columns, counts: Mapping[str, Counts]) -> Iterator[Verdict]:
    spec = context.spec
    names = [name for name in columns.scored if name not in columns.may_differ]
    # Rows that were picked out are expected to differ.
    is_whole_file = spec.data is not None and not spec.data.where and spec.data.rows is None
    if not (
        names and spec.gates.like_reference and is_whole_file and context.frequencies.sum() >= FEWEST_ROWS
    ):
        return
    first = (next(_symptoms(name, counts[name].overall, columns.censuses[name]), "") for name in names)
    finding = "No column is blank, recoded or in another unit in most rows."
    if findings := list(filter(None, first)):
        finding = listing(findings, _MOST_NAMED, "; ")
        finding += ". Mend the export or, if the rows are right, list the column in gates.mayDiffer."
    yield Verdict(LIKE_REFERENCE, 0, not findings, len(findings), len(names), finding)


def _symptoms(name: str, cells: Floats, census: Census) -> Iterator[str]:
    counts = {kind: int(count) for kind, count in census.by_kind(cells).items()}
    for kind, (others, sentence) in _SYMPTOMS.items():
        if kind in census.usual:
            count = counts[kind]
            total = counts["rows"] - sum(counts[other] for other in others)
            if _is_broken(count, total, census.usual[kind], kind):
                found = f"{name} {sentence.format(f'{count:,} of {total:,}')}"
                usual = f", against {census.usual[kind]:.0%} in the reference data"
                yield found if kind in ("unseen", "off_scale") else found + usual
    expected_codes = census.usual.get("special", 0) * counts["rows"]
    far = min(counts.get("outside", 0), counts.get("off_scale", 0))
    if expected_codes >= _FEWEST_CODES and not counts["special"] and far >= max(2, expected_codes / 4):
        yield f"{name} has {far:,} far values and no special code, as if the code had changed"
    if census.level_shares and _has_renamed_level(cells, census, counts):
        yield f"{name} has lost a common level, and has a new one in {counts['unseen']:,} rows, as if renamed"


def _has_renamed_level(cells: Floats, census: Census, counts: Mapping[str, int]) -> bool:
    """Whether a level's absence is no chance, and about as many rows have levels that the reference lacks."""
    rows, unseen = counts["rows"] - counts["missing"], counts["unseen"]
    if not unseen or bdtrc(unseen - 1, rows, census.usual["unseen"]) >= _CHANCE:
        return False
    return any(
        not count and (1 - share) ** rows < _CHANCE and unseen >= share * rows / 2
        for count, share in zip(cells, census.level_shares, strict=False)
    )


def _is_broken(count: int, total: int, usual: float, kind: str) -> bool:
    """Whether most rows are of a kind that should be rare, or nearly all of one that is common.

    A file of declined applicants may well have three times the usual share of blanks.
    """
    excess = 0.5 if usual < 0.01 or kind == "off_scale" else 0.9
    if total < FEWEST_ROWS or count / total <= usual + excess * (1 - usual):
        return False
    return bool(bdtrc(count - 1, total, usual) < _CHANCE)
