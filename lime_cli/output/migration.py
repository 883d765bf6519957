"""What a run folder of format version 1 means today."""

from __future__ import annotations

from typing import Any

from lime_cli import tables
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
        spec.setdefault("input", run.table(tables.INPUTS.name)["Variable"].tolist())
    if run.record["kind"] == "image":
        group = spec["input"][0]
        spec["input"] = [{**group, "image": {"maxValue": 255, **group.get("image", {})}}]
    settings = dict(run.table(tables.INFORMATION.name).itertuples(index=False))
    if settings["Kernel Width"] != "Auto":
        spec["exponentialKernel"] = float(settings["Kernel Width"])
    return spec


def changed_columns(run: FinishedRun) -> dict[str, list[str]]:
    """By table, the stored columns that today's method computes in another way."""
    if run.record["formatVersion"] > 1:
        return {}
    stored = {name: list(entry["columns"]) for name, entry in run.record["tables"].items()}
    changed = {
        tables.ESTIMATES.name: [] if run.record["kind"] != "table" else ["CenteredContribution"],
        tables.FIDELITY.name: ["Flags"],
        tables.REASON_GAPS.name: ["Reasons", "Orderings", "Flags"],
        **{table.name: stored.get(table.name, []) for table in (tables.REASONS, tables.REASON_EFFECTS)},
    }
    if run.record["spec"].get("exponentialKernel") == "auto":
        changed |= {table.name: stored.get(table.name, []) for table in (*_OF_THE_SURROGATE, tables.SWEEP)}
        changed[tables.FIDELITY.name] = [c for c in stored[tables.FIDELITY.name] if c not in _OF_THE_MODEL]
    return {name: columns for name, columns in changed.items() if columns and name in stored}
