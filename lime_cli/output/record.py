"""What run.json says about how a run was made. docs/run-folder.md describes the format."""

from __future__ import annotations

import hashlib
import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lime_cli.data.sources.readers import fingerprint
from lime_cli.gates import Verdict
from lime_cli.job import Job
from lime_cli.job.opening import Opened
from lime_cli.output.folder import FORMAT, FORMAT_VERSION, Record, sha256
from lime_cli.plan import RunPlan

# Keys of a spec that may hold customers' values. They go to this file, beside the tables.
_PRIVATE_KEYS = (("data", "where"), ("output", "queries"))
# The libraries whose arithmetic can reach a result, by the name of their module.
_LIBRARIES = {
    "lime_cli": "lime-cli",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    **{name: name for name in ("numpy", "pandas", "scipy", "numba", "treelite", "xgboost", "lightgbm")},
    **{name: name for name in ("catboost", "statsmodels", "onnxruntime", "torch", "tensorflow")},
}


def loaded_versions() -> dict[str, str]:
    versions = {
        name: getattr(sys.modules.get(module), "__version__", "") for module, name in _LIBRARIES.items()
    }
    return {name: str(version) for name, version in sorted(versions.items()) if version}


def data_hashes(plan: RunPlan) -> dict[str, str]:
    sources = {"data": plan.spec.data, "referenceData": plan.spec.reference_data}
    return {name: fingerprint(source) for name, source in sources.items() if source}


def image_hashes(opened: Opened) -> dict[str, str]:
    """One hash over the image files that the queries name, if they name any."""
    blueprint, digest = opened.job.blueprint, hashlib.sha256()
    if not (blueprint.images and opened.queries):
        return {}
    (column,) = blueprint.profile.groups
    for name in (name for chunk in opened.queries.chunks(1000) for name in chunk.frame[column]):
        path = blueprint.images.folder / str(name).strip()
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
    private = {
        section: {key: spec[section].pop(key)}
        for section, key in _PRIVATE_KEYS
        if key in (spec.get(section) or {})
    }
    return spec, private


def provenance(job: Job, hashes: dict[str, str]) -> Record:
    """The part of the record that is known before any query is explained."""
    spec, private = split_spec(job.plan)
    (scorer, reason), blueprint = job.scoring, job.blueprint
    outputs = dict(enumerate(blueprint.outputs))
    return {
        "format": FORMAT,
        "formatVersion": FORMAT_VERSION,
        "spec": spec,
        "withheld": [f"{section}.{key}" for section, keys in private.items() for key in keys],
        "hashes": {**blueprint.stored.hashes, **hashes},
        "versions": {"python": platform.python_version(), **loaded_versions()},
        "platform": f"{platform.system()} {platform.machine()}",
        "model": job.model.description,
        "kind": job.plan.spec.kind,
        "targets": {label: outputs.get(place, label) for place, label in blueprint.targets.items()},
        "scoring": {"path": scorer.path, "reason": reason},
    }


def verdicts_entry(verdicts: Sequence[Verdict]) -> Record:
    """Without the ids of the worst queries, which may identify people."""
    fields = ("gate", "limit", "passed", "failing", "total", "finding")
    return {
        "passed": all(verdict.passed for verdict in verdicts),
        "verdicts": [{name: getattr(verdict, name) for name in fields} for verdict in verdicts],
    }
