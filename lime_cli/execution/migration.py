"""What a run folder of format version 1 means today."""

from __future__ import annotations

from typing import Any

from lime_cli import tables
from lime_cli.explainer.explainer import Explainer, Tables
from lime_cli.output.folder import FinishedRun

_OF_THE_SURROGATE = (tables.ESTIMATES, tables.SAMPLES, tables.OUT_OF_RANGE)
_OF_THE_MODEL = ("QueryID", "Target", "ModelPrediction")


def current_spec(run: FinishedRun) -> dict[str, Any]:
    """The run's spec, with whatever it then left unsaid and must now say to give the same results."""
    spec, hashes = dict(run.record["spec"]), run.record["hashes"]
    if run.record["formatVersion"] > 1:
        return spec
    if "sha256" in spec["model"] and "code" in hashes:
        spec["model"] = {"codeSha256": hashes["code"], **spec["model"]}
    if run.record["kind"] == "table":
        groups = spec.get("input") or [{"variables": run.table(tables.INPUTS.name)["Variable"].tolist()}]
        spec["input"] = [_without_codes(group) for group in groups]
    if "reasons" in spec:
        spec["reasons"] = {"direction": "up", **spec["reasons"]}
    if run.record["kind"] == "image":
        group = spec["input"][0]
        spec["input"] = [{**group, "image": {"maxValue": 255, **group.get("image", {})}}]
    settings = dict(run.table(tables.INFORMATION.name).itertuples(index=False))
    if settings["Kernel Width"] != "Auto":
        spec["exponentialKernel"] = float(settings["Kernel Width"])
    return spec


def _without_codes(group: dict[str, Any]) -> dict[str, Any]:
    """Every number was an amount then, even -999."""
    may_be_interval = group.get("level", "interval") == "interval" and "oneHot" not in group
    return {**group, "special": []} if may_be_interval else group


def changed_columns(
    run: FinishedRun, query: str, explainer: Explainer, fresh: Tables
) -> dict[str, list[str]]:
    """By table, the columns stored for a query that today's method computes in another way."""
    if run.record["formatVersion"] > 1:
        return {}
    stored = {name: list(entry["columns"]) for name, entry in run.record["tables"].items()}
    changed = {
        tables.ESTIMATES.name: [] if run.record["kind"] != "table" else ["CenteredContribution"],
        tables.FIDELITY.name: ["Flags"],
        tables.REJECTED.name: ["Cause"],
        tables.REASON_GAPS.name: ["Reasons", "Orderings", "Flags"],
        **{table.name: stored.get(table.name, []) for table in (tables.REASONS, tables.REASON_EFFECTS)},
        tables.SUGGESTIONS.name: ["Flags"],
    }
    if run.record["spec"].get("exponentialKernel") == "auto" or _has_other_parts(run, query, fresh):
        changed |= {table.name: stored.get(table.name, []) for table in (*_OF_THE_SURROGATE, tables.SWEEP)}
        changed[tables.FIDELITY.name] = [c for c in stored[tables.FIDELITY.name] if c not in _OF_THE_MODEL]
    if "whatIf.variables" in explainer.context.notes:  # inputs behind a computed column no longer move
        changed[tables.SUGGESTIONS.name] = stored.get(tables.SUGGESTIONS.name, [])
    return {
        name: columns
        for name, columns in changed.items()
        if columns and name in stored and len(run.table(name, [query]))
    }


def _has_other_parts(run: FinishedRun, query: str, fresh: Tables) -> bool:
    """Today emoji are words, and of very many words or regions only the strongest are fitted."""
    if run.record["kind"] == "table":
        return False
    then, now = run.table(tables.ESTIMATES.name, [query]), fresh[tables.ESTIMATES.name]
    return not now.empty and set(then["Level"]) != set(now["Level"])
