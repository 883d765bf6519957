"""What an ONNX graph reveals about its classes, scores and inputs. Nodes stand in the order of the flow."""

from __future__ import annotations

from typing import Any

from lime_cli.errors import import_extra

_ENCODERS = {"OneHotEncoder", "LabelEncoder", "CategoryMapper"}
_LOOKUPS = {"Gather", "ArrayFeatureExtractor"}
_MOVERS = {"Concat", "Reshape", "Cast", "Identity", "Imputer", *_LOOKUPS}
# Operators that occur only on the way to probabilities.
_SQUASHERS = {"Softmax", "Sigmoid", "Exp", "Normalizer", "Clip", "ArgMin", "TopK", "TreeEnsembleClassifier"}


def encoded_tensors(graph: Any) -> set[str]:
    """The tensors whose values reach an encoder of levels unchanged."""
    found: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in _ENCODERS or (node.op_type in _MOVERS and found.intersection(node.output)):
            found.update(node.input)
    return found


def class_labels(graph: Any, label_output: str | None) -> list[Any]:
    """The labels in the order of the scores. The members of an ensemble have others, so we walk back."""
    to_array = import_extra("onnx.numpy_helper", "formats", "An ONNX model").to_array
    constants = {tensor.name: tensor for tensor in graph.initializer}
    wanted = label_output
    for node in reversed(graph.node):
        if node.op_type == "ZipMap":
            return _listed_labels(node)
        if wanted in node.output:
            if node.op_type in _LOOKUPS and node.input[0] in constants:
                return list(to_array(constants[node.input[0]]).ravel().tolist())
            if labels := _listed_labels(node):
                return labels
            wanted = node.input[0] if node.op_type in _MOVERS else None
    if "classes" in constants:
        return list(to_array(constants["classes"]).tolist())
    return next(filter(None, map(_listed_labels, reversed(graph.node))), [])


def _listed_labels(node: Any) -> list[Any]:
    lists = (attribute for attribute in node.attribute if attribute.name.startswith("classlabels_"))
    return [label for found in lists for label in (*(text.decode() for text in found.strings), *found.ints)]


def gives_margins(graph: Any) -> bool:
    """Whether a classifier's scores are a decision function, whatever its output is called."""
    for node in reversed(graph.node):
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "LinearClassifier":
            return "post_transform" not in attributes or attributes["post_transform"].s == b"NONE"
        if node.op_type == "SVMClassifier":
            return "prob_a" not in attributes
        if node.op_type == "MatMul" or node.op_type in _SQUASHERS:
            return bool(node.op_type == "MatMul")
    return False
