"""ONNX models, run by ONNX Runtime: one input for each column, or one matrix of them all."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError, import_extra
from lime_cli.models.adapters.onnx_graphs import class_labels, encoded_tensors, gives_margins
from lime_cli.models.base import Model

# ONNX Runtime reports to Microsoft unless this is set before it starts, whoever imports it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}


def adapt_onnx(proto: Any) -> Model:
    session = _session(proto)
    inputs = session.get_inputs()
    if any(len(given.shape) > 2 for given in inputs):
        raise ModelError(
            "The ONNX model takes more than a table. Prepare its input in a function (model.function)"
        )
    label = next((output.name for output in session.get_outputs() if not _is_score(output)), None)
    labels = class_labels(proto.graph, label)
    scores = _score_outputs(session.get_outputs(), len(labels))
    is_margin = bool(labels) and gives_margins(proto.graph)
    blank = "nan" if any(b"nan" in a.strings for node in proto.graph.node for a in node.attribute) else ""

    def run(frame: pd.DataFrame) -> Any:
        parts = [frame] if len(inputs) == 1 else [frame.iloc[:, [at]] for at in range(len(inputs))]
        feed = {given.name: _tensor(part, given, blank) for given, part in zip(inputs, parts, strict=True)}
        table = np.column_stack([_as_array(result, labels) for result in session.run(scores, feed)])
        if not (is_margin and len(labels) == 2):
            return table
        margin = table[:, -1]
        if label:  # exporters disagree about which class a positive margin favours
            margin = np.abs(margin) * np.where(session.run([label], feed)[0].ravel() == labels[1], 1, -1)
        return np.column_stack([-margin, margin])

    def predict(frame: pd.DataFrame) -> Any:
        if inputs[0].shape[:1] != [1]:
            return run(frame)
        return np.concatenate([run(frame.iloc[[row]]) for row in range(len(frame))])  # exported for one row

    outputs = tuple(map(str, labels))
    model = Model("ONNX model", predict, outputs=outputs, is_classifier=bool(labels) or None)
    if is_margin:
        model = model.as_decision_function()
    elif label and not labels and scores == ["scores"]:  # how scikit-learn's outlier detectors are exported
        model = model.as_outlier_detector()
    return _with_columns(model, inputs, encoded_tensors(proto.graph))


def _session(proto: Any) -> Any:
    runtime = import_extra("onnxruntime", "formats", "An ONNX model")
    runtime.disable_telemetry_events()  # for Windows, and for a runtime that had already started
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors reach us as exceptions
    return runtime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _with_columns(model: Model, inputs: list[Any], encoded: set[str]) -> Model:
    widths = [given.shape[1] if len(given.shape) == 2 else 1 for given in inputs]
    if len(inputs) == 1 and isinstance(widths[0], int):
        return replace(model, width=widths[0])
    if any(width != 1 for width in widths):
        raise ModelError(
            "The ONNX model does not show which columns each input takes. Call it in model.function"
        )
    nominal = [given.name for given in inputs if "string" in given.type or given.name in encoded]
    levels: dict[str | int, tuple[Any, ...]] = dict.fromkeys(nominal, ())
    return replace(model, columns=tuple(given.name for given in inputs), levels=levels, mangles_names=True)


def _is_score(output: Any) -> bool:
    return "float" in output.type or "double" in output.type


def _score_outputs(outputs: list[Any], classes: int) -> list[str]:
    scores = list(filter(_is_score, outputs))
    if not scores:
        raise ModelError("The ONNX model returns labels only. Export it with its probabilities")
    names = [output.name for output in scores]
    if len(scores) == classes and all(len(output.shape) == 1 for output in scores):  # one for each class
        return names
    return [next((name for name in names if "prob" in name.lower()), names[0])]


def _as_array(result: Any, labels: list[Any]) -> Any:
    """ZipMap gives a dictionary for each row."""
    return (
        np.array([[row[label] for label in labels] for row in result]) if isinstance(result, list) else result
    )


def _tensor(part: pd.DataFrame, given: Any, blank: str) -> Any:
    kind = _TYPES.get(given.type, given.type.removeprefix("tensor(").removesuffix(")"))
    if kind == "object":
        values = np.where(part.isna(), blank, part.astype(str))
    elif "float" in kind:
        values = part.to_numpy(dtype=kind)
    elif part.isna().any(axis=None):
        raise ModelError(f"The ONNX input {given.name} takes whole numbers, and cannot be missing")
    else:  # the nearest whole number, where a cast would cut towards zero
        values = part.round().to_numpy(dtype=kind)
    return values if len(given.shape) == 2 else values.ravel()
