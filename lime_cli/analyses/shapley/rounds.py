"""How many orderings are drawn, and for whom: a round for all, and more for the queries still in doubt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lime_cli.analyses.shapley.ranking import Effects, Ranking
from lime_cli.analyses.shapley.strata import AMPLE_DRAWS
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.spec.analyses import Reasons
from lime_cli.spec.options import Spec

# Without reasons, the first round scores a share of `sampleSize`: the larger one, where there are so many
# players that the smaller buys too few draws.
_SHARES_OF_SAMPLE, _FEWEST_DRAWS = (0.45, 0.66), 8
# Where those draws cannot rank the leaders, this further share is spent on so many of them.
_SHARE_FOR_LEADERS, _LEADERS = 0.09, 4
# For reasons, the draws that a query has after each round.
_FOR_ALL, _FOR_A_LIST, _FOR_THE_FIRST = 256, 1024, 4096
# Among many players, the later rounds measure only a query's reasons and this many that come next.
_RUNNERS_UP = 6
# A player measured alone takes a score before and after its step, in both directions.
_ROWS_FOR_ONE_PLAYER = 4


@dataclass(frozen=True, eq=False)
class Standing:
    """What is known of a batch's shares after some rounds."""

    effects: Effects
    material: Floats  # (queries, targets): the size of an error that matters
    reasons: Reasons | None
    gets_reasons: Bools

    @cached_property
    def ranking(self) -> Ranking:
        assert self.reasons
        return Ranking(self.effects, self.reasons)


@dataclass(frozen=True)
class Round:
    purpose: str  # seeds its draws
    draws: int
    queries: Callable[[Standing], Bools] | None = None  # those that take part, if not all
    players: Callable[[Standing], Ints] | None = None  # those that it measures for each query, if not all
    usual_rows: int = 0  # about how many it scores for a query; 0 if it is seldom needed


def plan_rounds(spec: Spec, players: int, targets: int, reasons: Reasons | None) -> list[Round]:
    steps = 2 * max(players - 1, 1)
    if reasons and reasons.orderings:
        return [Round("0", reasons.orderings, usual_rows=steps * reasons.orderings)]
    least, most = (int(share * spec.sample_size) // max(steps, 4) for share in _SHARES_OF_SAMPLE)
    plain = max(least, min(most, AMPLE_DRAWS), _FEWEST_DRAWS)
    first = Round("0", plain, usual_rows=steps * plain)
    if not reasons:
        return [first, *_for_close_leaders(spec, players, targets, plain)]
    # Only a decision leaves queries without reasons, and those need no more than the plain round.
    if spec.decision and plain < 0.8 * _FOR_ALL:
        more = _FOR_ALL - plain
        rounds = [first, Round("1", more, lambda standing: standing.gets_reasons, usual_rows=steps * more)]
        rounds += _for_doubtful_reasons(2, players, targets, reasons)
        return [*rounds, *_for_close_leaders(spec, players, targets, plain)]
    first = Round("0", _FOR_ALL, usual_rows=steps * _FOR_ALL)
    return [first, *_for_doubtful_reasons(1, players, targets, reasons)]


def one_round(reasons: Reasons) -> Reasons:
    """The same options, without rounds for the doubtful."""
    return reasons.model_copy(update={"orderings": reasons.orderings or _FOR_ALL})


def _for_doubtful_reasons(turn: int, players: int, targets: int, reasons: Reasons) -> list[Round]:
    def list_in_doubt(standing: Standing) -> Bools:
        return standing.ranking.doubts()[1] & standing.gets_reasons

    def first_in_doubt(standing: Standing) -> Bools:
        return standing.ranking.doubts()[0] & standing.gets_reasons

    def leading(standing: Standing) -> Ints:
        return standing.ranking.leaders(contenders)

    contenders = targets * (reasons.count + _RUNNERS_UP)
    of_all, of_contenders = 2 * max(players - 1, 1), _ROWS_FOR_ONE_PLAYER * contenders
    chosen = leading if of_contenders < of_all else None
    draws = _FOR_A_LIST - _FOR_ALL
    return [
        Round(str(turn), draws, list_in_doubt, chosen, draws * min(of_all, of_contenders)),
        Round(str(turn + 1), _FOR_THE_FIRST - _FOR_A_LIST, first_in_doubt, chosen),
    ]


def _for_close_leaders(spec: Spec, players: int, targets: int, plain: int) -> list[Round]:
    """A round only among so many players that the plain one has few draws."""

    def in_doubt(standing: Standing) -> Bools:
        is_close = standing.effects.lead().is_close(standing.material)
        return np.asarray(is_close.any(axis=1) & ~standing.gets_reasons)

    def leading(standing: Standing) -> Ints:
        return standing.effects.largest(leaders)

    leaders = targets * _LEADERS
    draws = int(_SHARE_FOR_LEADERS * spec.sample_size) // (_ROWS_FOR_ONE_PLAYER * _LEADERS)
    is_worthwhile = plain < AMPLE_DRAWS and draws >= _FEWEST_DRAWS and 2 * leaders < players
    return [Round("leaders", draws, in_doubt, leading)] if is_worthwhile else []
