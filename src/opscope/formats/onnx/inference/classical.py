"""Rules for `ai.onnx.ml`: linear models, support vector machines and trees, as scikit-learn's export has."""

from opscope.formats.onnx.inference.arithmetic import same
from opscope.formats.onnx.inference.facts import Facts, Operation, Rule, tensor
from opscope.ir import Dim
from opscope.operators.table import by_name


def _rows(node: Operation) -> Dim:
    return node[0].dims[0] if len(node[0].dims) > 1 else 1


def _classifier(node: Operation) -> list[Facts]:
    names = node.attrs.get("classlabels_strings")
    count = len(names or node.attrs.get("classlabels_ints") or node.attrs.get("classlabels_int64s") or ())
    if node.op == "LinearClassifier":
        # One row of coefficients tells two classes apart.
        rows = len(node.attrs.get("intercepts", ()))
        count = 2 if rows == 1 and count == 2 else rows or count
    elif node.op == "SVMClassifier" and count > 2 and node.attrs.get("vectors_per_class"):
        # With no probabilities, there is a score for each pair of classes.
        count = count if node.attrs.get("prob_a") else count * (count - 1) // 2
    rows_of_data = _rows(node)
    return [
        tensor("string" if names else "int64", [rows_of_data]),
        tensor("float32", [rows_of_data, count or None]),
    ]


def _regressor(node: Operation) -> Facts:
    return tensor("float32", [_rows(node), node.integer("targets", node.integer("n_targets", 1))])


RULES: dict[str, Rule] = by_name(
    {
        "LinearClassifier SVMClassifier TreeEnsembleClassifier": _classifier,
        "LinearRegressor SVMRegressor TreeEnsembleRegressor": _regressor,
        "Normalizer Scaler": lambda node: Facts("float32", node[0].shape),
        "Imputer Binarizer": same,
    }
)
