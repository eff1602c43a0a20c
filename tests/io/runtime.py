"""Runs exported models in onnxruntime, beside their sources."""

import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastsvm import io

METHODS = "predict", "predict_proba", "decision_function", "score_samples", "transform"


def session_of(exported):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def run(exported, X):
    """The outputs by their names, each of the shape that the graph declares."""
    session = session_of(exported)
    names = [one.name for one in session.get_inputs()]
    if names == ["X"]:
        feeds = {"X": X.toarray() if sparse.issparse(X) else np.asarray(X)}
    else:
        feeds = {name: np.asarray(X[name])[:, None] for name in names}
    outputs = dict(
        zip((one.name for one in session.get_outputs()), session.run(None, feeds), strict=True)
    )
    for one in exported.graph.output:
        if sizes := one.type.tensor_type.shape.dim:
            for size, found in zip(sizes, outputs[one.name].shape, strict=True):
                assert size.dim_value in (0, found), one.name
    return outputs


def assert_close(found, expected, tol):
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=0, atol=tol * max(1, np.abs(expected).max(initial=0)))


def assert_exported(model, X, tol=1e-12):
    """Every method gives the same, to `tol` of its largest value."""
    exported = io.to_onnx(model, X)
    outputs = run(exported, X)
    assert list(outputs) == [name for name in METHODS if hasattr(model, name)]
    for name, found in outputs.items():
        expected = getattr(model, name)(X)
        expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected)
        if expected.dtype.kind == "f":
            assert_close(found, expected, tol)
        else:
            assert_array_equal(found, expected)
            assert found.shape == expected.shape
    return exported


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)
