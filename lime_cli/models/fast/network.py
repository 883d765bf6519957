"""Compiled scoring of a neural network with one hidden layer of rectified units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lime_cli.models.fast import kernels, links
from lime_cli.models.fast.preparation import Prepared
from lime_cli.rows import Floats

_LINKS: dict[str, links.Link] = {
    "identity": links.identity,
    "exp": links.exponential,
    "logistic": links.probabilities,
    "softmax": links.probabilities,
}


class CompiledNetwork:
    path = "level tables and a compiled network"
    tolerance = 1e-10

    def __init__(self, network: Any, outputs: Sequence[int]) -> None:
        self._hidden, self._hidden_bias = network.coefs_[0], network.intercepts_[0]
        self._output, self._output_bias = _in_blocks(network.coefs_[1].T), network.intercepts_[1]
        self._link, self._outputs = _LINKS[network.out_activation_], list(outputs)

    def __call__(self, prepared: Prepared) -> Floats:
        # The bias, a row of weights for each number, then each level's whole input to the hidden layer.
        terms = [self._hidden_bias[None], self._hidden[list(prepared.numbers)]]
        numbers = np.empty((len(prepared.numbers), *prepared.shape))
        codes = np.empty((len(prepared.lookups), *prepared.shape), dtype=np.uint32)
        for grid, feature in zip(numbers, prepared.numbers.values(), strict=True):
            grid[:] = feature()
        for rows, (table, levels) in zip(codes, prepared.lookups, strict=True):
            np.add(levels, sum(map(len, terms)), out=rows, dtype=np.uint32, casting="unsafe")
            terms.append(table.values @ self._hidden[table.features])
        count = prepared.count
        scores = np.repeat(self._output_bias[:, None].astype(np.float64), count, axis=1)
        weights = _in_blocks(np.vstack(terms))
        kernels.add_network(
            numbers.reshape(-1, count), codes.reshape(-1, count), weights, self._output, scores
        )
        return self._link(scores, self._outputs).T


def _in_blocks(weights: Floats) -> Floats:
    """From (rows, units) to (blocks, rows, units of a block), padded with idle units."""
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % kernels.UNITS)))
    blocks = padded.reshape(len(weights), -1, kernels.UNITS).swapaxes(0, 1)
    result = kernels.aligned(blocks.shape, np.float64)
    result[:] = blocks
    return result
