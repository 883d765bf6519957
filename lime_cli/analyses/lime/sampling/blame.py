"""Finding the input whose generated values the model refuses."""

from __future__ import annotations

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.errors import ModelError, listing
from lime_cli.rows import Numbers, Rows


def blamed(error: ModelError, query: Rows, generated: Rows, context: Context) -> ModelError:
    """The error, with the inputs that cause it alone and the key that would keep them legal."""
    culprits: dict[str, list[str]] = {}
    for name in context.listed:
        column = generated.columns[name]
        if isinstance(column, Numbers) and (key := _missing_key(query, name, column, context)):
            culprits.setdefault(key, []).append(name)
    if not culprits:
        return ModelError(f"{error} (on rows generated around the query)")
    remedies = (f"{key} for {listing(names, 5)}" for key, names in culprits.items())
    return ModelError(
        f"The model refuses some generated values; in input, set {' and '.join(remedies)}. {error}"
    )


def _missing_key(query: Rows, name: str, column: Numbers, context: Context) -> str:
    def refuses(value: float) -> bool:
        try:
            context.predict(query.vary(1, {name: Numbers(np.array([[value]]))}))
        except ModelError:
            return True
        return False

    values, own = column.values[~np.isnan(column.values)], float(query.flat(name)[0])
    if not len(values):
        return ""
    if own.is_integer() and (values % 1).any() and refuses(own + 1e-3) and refuses(own - 1e-3):
        return "integer: true"
    return "min" if refuses(values.min()) else "max" if refuses(values.max()) else ""
