"""What run.json says about how a run was made. docs/run-folder.md describes the format."""

from __future__ import annotations

import hashlib
import platform
from contextlib import suppress
from typing import Any

from lime_cli.data.queries import QueryFile
from lime_cli.data.sources.readers import fingerprint
from lime_cli.explainer.explainer import Explainer
from lime_cli.output.folder import FORMAT, FORMAT_VERSION, Record, sha256
from lime_cli.spec.plan import RunPlan
from lime_cli.version import loaded_versions

# Keys of a spec that may hold customers' values. They go to this file, beside the tables.
_PRIVATE_KEYS = {"data": ("where", "query"), "referenceData": ("where", "query"), "output": ("queries",)}


def data_hashes(plan: RunPlan) -> dict[str, str]:
    sources = {"data": plan.spec.data, "referenceData": plan.spec.reference_data}
    return {name: fingerprint(source) for name, source in sources.items() if source}


def image_hashes(explainer: Explainer, queries: QueryFile | None) -> dict[str, str]:
    """One hash over the image files that the queries name, if they name any."""
    digest = hashlib.sha256()
    if not (explainer.images and queries):
        return {}
    (column,) = explainer.profile.groups
    for name in (name for chunk in queries.chunks(1000) for name in chunk.columns[column]):
        path = explainer.images.folder / str(name).strip()
        with suppress(OSError, ValueError):  # its row will be rejected
            digest.update(sha256(path).encode() if path.is_file() else b"")
        digest.update(b",")
    return {"images": digest.hexdigest()}


def split_spec(plan: RunPlan) -> tuple[dict[str, Any], dict[str, Any]]:
    """The spec with its plain defaults written out, and apart the keys that run.json must not hold."""
    filled = plan.spec.model_dump(mode="json", by_alias=True, exclude_none=True)
    if plan.spec.kind != "table":  # the others may not even be written there
        filled = {key: filled[key] for key in ("sampleSize", "seed", "selection", "scale")}
    elif plan.spec.sampling == "reference":  # there, to give a sample size is to ask for a limit
        del filled["sampleSize"]
    spec = {key: value for key, value in filled.items() if not isinstance(value, dict | list)}
    spec |= plan.resolved()
    private: dict[str, Any] = {}
    for section, keys in _PRIVATE_KEYS.items():
        for key in (key for key in keys if key in (spec.get(section) or {})):
            private.setdefault(section, {})[key] = spec[section].pop(key)
    return spec, private


def provenance(explainer: Explainer, hashes: dict[str, str]) -> Record:
    """The part of the record that is known before any query is explained."""
    spec, private = split_spec(explainer.plan)
    outputs = dict(enumerate(explainer.outputs))
    return {
        "format": FORMAT,
        "formatVersion": FORMAT_VERSION,
        "spec": spec,
        "withheld": [f"{section}.{key}" for section, keys in private.items() for key in keys],
        "hashes": {**explainer.stored.hashes, **hashes},
        "versions": {"python": platform.python_version(), **loaded_versions()},
        "platform": f"{platform.system()} {platform.machine()}",
        "model": explainer.context.model.description,
        "kind": explainer.plan.spec.kind,
        "targets": {label: outputs.get(place, label) for place, label in explainer.targets.items()},
        "scoring": explainer.scoring,
    }
