"""ONNX models, run by ONNX Runtime: one input for each column, or one matrix of them all."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError, import_extra
from lime_cli.models.base import Model

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}
_ENCODERS = {"OneHotEncoder", "LabelEncoder", "CategoryMapper"}
_MOVERS = {"Concat", "Gather", "ArrayFeatureExtractor", "Reshape", "Cast", "Identity", "Imputer"}


def adapt_onnx(proto: Any) -> Model:
    labels = _class_labels(proto.graph)
    session = _session(proto)
    inputs = session.get_inputs()
    if any(len(given.shape) > 2 for given in inputs):
        raise ModelError(
            "The ONNX model takes more than a table. Prepare its input in a function (model.function)"
        )
    output = _score_output(session.get_outputs())
    blank = "nan" if any(b"nan" in a.strings for node in proto.graph.node for a in node.attribute) else ""

    def run(frame: pd.DataFrame) -> Any:
        parts = [frame] if len(inputs) == 1 else [frame.iloc[:, [at]] for at in range(len(inputs))]
        feed = {given.name: _tensor(part, given, blank) for given, part in zip(inputs, parts, strict=True)}
        scores = session.run([output], feed)[0]
        if isinstance(scores, list):  # ZipMap gives a dictionary for each row
            return [[row[label] for label in labels] for row in scores]
        return scores

    def predict(frame: pd.DataFrame) -> Any:
        if inputs[0].shape[:1] != [1]:
            return run(frame)
        return np.concatenate([run(frame.iloc[[row]]) for row in range(len(frame))])  # exported for one row

    outputs = tuple(map(str, labels))
    model = Model("ONNX model", predict, outputs=outputs, is_classifier=bool(labels) or None)
    return _with_columns(model, inputs, _encoded(proto.graph))


def _session(proto: Any) -> Any:
    runtime = import_extra("onnxruntime", "formats", "An ONNX model")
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


def _encoded(graph: Any) -> set[str]:
    """The tensors whose values reach an encoder of levels unchanged. Nodes stand in the order of the flow."""
    found: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in _ENCODERS or (node.op_type in _MOVERS and found.intersection(node.output)):
            found.update(node.input)
    return found


def _class_labels(graph: Any) -> list[Any]:
    """The labels nearest to the output, since the members of an ensemble know the classes by number."""
    to_array = import_extra("onnx.numpy_helper", "formats", "An ONNX model").to_array
    found = [to_array(tensor).tolist() for tensor in graph.initializer if tensor.name == "classes"]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                labels = [label.decode() for label in attribute.strings] or list(attribute.ints)
                found.insert(0 if node.op_type == "ZipMap" else len(found), labels)
    return next(filter(None, found), [])


def _score_output(outputs: list[Any]) -> str:
    scores = [output.name for output in outputs if "float" in output.type or "double" in output.type]
    if not scores:
        raise ModelError("The ONNX model returns labels only. Export it with its probabilities")
    return str(next((name for name in scores if "prob" in name.lower()), scores[0]))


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
