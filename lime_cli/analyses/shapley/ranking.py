"""Shapley values with standard errors, and the ranking that they support."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lime_cli.rows import Bools, Floats, Ints
from lime_cli.spec.analyses import Reasons

# An effect, or a difference of two, counts once it is this many standard errors from zero.
_SIGNIFICANT = 3
# Effects within this share of each other are a near tie, however well they are known.
_NEAR = 0.02
_ROUNDING = 1e-12
# An error matters if it exceeds this share of the standard deviation of the model's scores.
_MATERIAL = 0.25


def material_error(score_spread: Floats, scores: Floats) -> Floats:
    return np.asarray(_MATERIAL * score_spread + 1e-9 * np.abs(scores))


def two_largest(values: Floats) -> Ints:
    """Their places along the last axis. Of a single value, its place twice."""
    order = np.argsort(-np.abs(values), axis=-1, kind="stable")
    return order[..., [0, min(1, order.shape[-1] - 1)]]


class Lead(NamedTuple):
    """The two largest effects, which lie along the last axis."""

    places: Ints
    sizes: Floats
    error: Floats  # the standard error of the difference of their sizes

    def is_close(self, material: Floats) -> Bools:
        """Whether another seed could swap them, through noise large enough to matter."""
        first, second, margin = self.sizes[..., 0], self.sizes[..., 1], 2 * self.error
        return np.asarray((second > 0) & (first - second <= margin) & (margin > material))


def _earliest(order: Ints, count: int) -> Ints:
    """For each query, the players that come earliest in the order of any of the targets."""
    return np.argsort(np.argsort(order).min(axis=1), kind="stable")[:, :count]


def shared_by_size(amounts: Floats, values: Floats) -> Floats:
    """Each query's and target's amount, divided in proportion to its effects, or evenly if it has none."""
    sizes = np.abs(values) + ~values.any(axis=2, keepdims=True)
    return np.asarray(amounts[..., None] * sizes / sizes.sum(axis=2, keepdims=True))


@dataclass(frozen=True, eq=False)
class Effects:
    values: Floats  # (queries, targets, players)
    covariance: Floats  # (queries, targets, players, players)

    @property
    def errors(self) -> Floats:
        return np.asarray(np.sqrt(np.diagonal(self.covariance, axis1=2, axis2=3).clip(min=0)))

    def lead(self) -> Lead:
        pair = two_largest(self.values)
        values = np.take_along_axis(self.values, pair, axis=2)
        queries, targets = np.indices(pair.shape[:2])[..., None, None]
        covariance = self.covariance[queries, targets, pair[..., None], pair[..., None, :]]
        signs = np.sign(values) * [1, -1]
        variance = (covariance * signs[..., None] * signs[..., None, :]).sum(axis=(2, 3))
        return Lead(pair, np.abs(values), np.sqrt(variance.clip(min=0)))

    def largest(self, count: int) -> Ints:
        return _earliest(np.argsort(-np.abs(self.values), axis=2, kind="stable"), count)

    def adding_up_to(self, gaps: Floats) -> Effects:
        """Where the true total is known, and not NaN, its error goes to the effects that it goes with."""
        is_known = ~np.isnan(gaps)[..., None]
        shared = self.covariance.sum(axis=3)
        variance = shared.sum(axis=2, keepdims=True).clip(min=0)
        is_noisy = is_known & (variance > _ROUNDING * (self.errors**2).sum(axis=2, keepdims=True))
        slopes = np.divide(shared, variance, out=np.zeros_like(shared), where=is_noisy)
        shortfall = np.where(is_known, gaps[..., None] - self.values.sum(axis=2, keepdims=True), 0)
        reach = _SIGNIFICANT * np.sqrt(variance) * is_noisy
        expected = shortfall.clip(-reach, reach)
        # Any more than that comes from rare rows that no draw met, and could belong to any effect.
        excess = shared_by_size((shortfall - expected)[..., 0], self.values)
        covariance = self.covariance - slopes[..., None] * shared[..., None, :]
        players = np.arange(self.values.shape[2])
        covariance[..., players, players] += (shortfall - expected) ** 2 * (excess != 0) * (len(players) > 1)
        return Effects(self.values + slopes * expected + excess, covariance)

    def without_rounding(self, noise: Floats) -> Effects:
        """Effects and errors below the `noise` of each query and target are exactly 0."""
        is_real = self.errors > noise[..., None]
        covariance = self.covariance * (is_real[..., None] & is_real[..., None, :])
        return Effects(np.where(np.abs(self.values) > noise[..., None], self.values, 0.0), covariance)


class Ranking:
    """Arrays are (queries, targets, places), with the most adverse effect in the first place."""

    def __init__(self, effects: Effects, options: Reasons) -> None:
        adverse = effects.values * options.sign
        self._count, self._covariance = options.count, effects.covariance
        self.players: Ints = np.argsort(-adverse, axis=2, kind="stable")
        self._sizes = np.take_along_axis(adverse, self.players, 2)
        self._margins = _SIGNIFICANT * np.take_along_axis(effects.errors, self.players, 2)
        total = np.abs(adverse).sum(axis=2, keepdims=True)
        self._least = options.min_share * total

    @cached_property
    def ranks(self) -> Ints:
        """From 1 for the reasons, and 0 for the rest."""
        is_clear = self._sizes > np.maximum(self._margins, self._least)
        ranks = is_clear.cumsum(axis=2) * is_clear
        return np.where(ranks <= self._count, ranks, 0)

    @property
    def left_out(self) -> Ints:
        """What is adverse but no reason: 0 nothing, 1 only small effects, 2 an unclear one."""
        is_out = (self.ranks == 0) & (self._sizes > 0)
        return np.asarray((is_out.astype(int) + (is_out & (self._sizes > self._least))).max(axis=2))

    @cached_property
    def _leads(self) -> tuple[Floats, Floats]:
        """How far each place is ahead of the next, and the margin of error of that."""
        queries, targets = np.indices(self.players.shape[:2])[..., None]
        this, following = self.players[..., :-1], self.players[..., 1:]

        def covariance(first: Ints, second: Ints) -> Floats:
            return np.asarray(self._covariance[queries, targets, first, second])

        variance = covariance(this, this) + covariance(following, following) - 2 * covariance(this, following)
        last = np.zeros((*self.players.shape[:2], 1))
        margins = np.concatenate([_SIGNIFICANT * np.sqrt(variance.clip(min=0)), last], axis=2)
        return -np.diff(self._sizes, append=last - np.inf), margins

    @cached_property
    def is_tied(self) -> Bools:
        """Which reasons are too close to the next in line."""
        leads, margins = self._leads
        return (self.ranks > 0) & (leads <= np.maximum(margins, _NEAR * self._sizes))

    @property
    def decides(self) -> Bools:
        """The places whose order decides which reason is first, and which is left out."""
        return np.asarray((self.ranks == 1) | (self.ranks == self._count))

    def leaders(self, count: int) -> Ints:
        return _earliest(self.players, count)

    def doubts(self) -> tuple[Bools, Bools]:
        """For each query, whether more draws could settle its first reason, and which others it has."""
        is_open = self.is_tied & (self._leads[1] > _NEAR * self._sizes)
        is_unclear = (self._sizes > self._least) & (self._sizes <= self._margins)
        is_unclear &= np.arange(self._sizes.shape[2]) < self._count
        is_open = (is_open & self.decides) | is_unclear
        return is_open[..., 0].any(axis=1), is_open.any(axis=(1, 2))
