"""The linear layers of an ONNX graph in 8-bit integers. It needs no sample data.

- Each token gets a scale of its own as it arrives, and each output channel has one for its weights.
- A transformer has a few huge channels, which would leave the others no precision. So both sides of a product
  are rotated by one orthogonal matrix, which spreads those out and cancels in the product.
- The weights use seven bits. With eight, sums of two products overflow on x86 processors without VNNI.
"""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

_BLOCK = 32  # channels that are rotated together; larger blocks cost more time and gained nothing
_LARGEST_WEIGHT, _LARGEST_INPUT, _INPUT_ZERO = 63, 127, 128
_RUNTIME_DOMAIN = "com.microsoft"
# The signs keep an offset that all the channels share from piling up in one of them.
_SIGNS = np.array([1 if 0x9E3779B9 >> bit & 1 else -1 for bit in range(_BLOCK)])
_ROTATION = (_SIGNS[:, None] * hadamard(_BLOCK) / _BLOCK**0.5).astype(np.float32)


def quantise(model: Any) -> None:
    """Rewrite, in place, the nodes of an `onnx.ModelProto` that multiply by a constant matrix."""
    graph, builder = model.graph, _Builder()
    weights = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    # The exporter leaves a matrix that several layers share behind a transposition.
    transposed = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "Transpose" and node.input[0] in weights
    }
    for node in graph.node:
        matrix = _matrix_of(node, weights, transposed)
        if matrix is None:
            builder.nodes[node.output[0]] = type(node).FromString(node.SerializeToString())
        else:
            builder.linear(node, matrix)
    for name in transposed.keys() - builder.used():
        del builder.nodes[name]
    for name in weights.keys() - builder.used():
        del graph.initializer[[tensor.name for tensor in graph.initializer].index(name)]
    graph.initializer.extend(builder.constants.values())
    graph.ClearField("node")
    graph.node.extend(builder.nodes.values())
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _matrix_of(node: Any, weights: dict[str, Any], transposed: dict[str, str]) -> np.ndarray | None:
    """Return the node's weights as inputs × outputs, or None unless it is a linear layer to rewrite."""
    if node.op_type not in ("MatMul", "Gemm"):
        return None
    name = node.input[1]
    if name not in weights and name not in transposed:
        return None
    options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    matrix = numpy_helper.to_array(weights[transposed.get(name, name)])
    matrix = matrix.T if bool(options.get("transB")) != (name in transposed) else matrix
    plain = not options.get("transA") and options.get("alpha", 1) == options.get("beta", 1) == 1
    return matrix if plain and matrix.dtype == np.float32 and len(matrix) % _BLOCK == 0 else None


class _Builder:
    """Nodes and constants are keyed by name, so layers with one input or one matrix share the work."""

    def __init__(self) -> None:
        self.nodes: dict[str, Any] = {}
        self.constants: dict[str, Any] = {}

    def used(self) -> set[str]:
        return {name for node in self.nodes.values() for name in node.input}

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.setdefault(name, helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, name: str | None = None) -> str:
        array = np.asarray(value)
        name = name or f"int8/{array.dtype}{array.tolist()}"
        self.constants.setdefault(name, numpy_helper.from_array(array, name))
        return name

    def linear(self, original: Any, matrix: np.ndarray) -> None:
        x, weight, *bias = original.input
        y = original.output[0]
        inputs, outputs = matrix.shape
        tokens, token_scales = self._quantise_tokens(x, inputs)
        rotated = (_ROTATION.T @ matrix.reshape(-1, _BLOCK, outputs)).reshape(matrix.shape)
        scales = np.maximum(np.abs(rotated).max(0) / _LARGEST_WEIGHT, 1e-20)
        weight = f"{weight}/{original.op_type}"  # the two operators read a matrix differently
        product = self.node(
            f"{y}/product",
            "MatMulIntegerToFloat",
            tokens,
            self.constant(np.rint(rotated / scales).astype(np.int8), f"{weight}/int8"),
            self.constant(np.float32(1)),  # the operator takes only one scale for all the tokens
            self.constant(scales, f"{weight}/scales"),
            self.constant(np.uint8(_INPUT_ZERO)),
            domain=_RUNTIME_DOMAIN,
        )
        column = self.node(f"{x}/column", "Unsqueeze", token_scales, self.constant([1]))
        result = self.node(f"{y}/scaled", "Mul", product, column)
        if bias:
            result = self.node(f"{y}/shifted", "Add", result, *bias)
        leading = self.node(f"{x}/leading", "Shape", x, end=-1)
        self.node(
            y, "Reshape", result, self.node(f"{y}/shape", "Concat", leading, self.constant([outputs]), axis=0)
        )

    def _quantise_tokens(self, x: str, channels: int) -> tuple[str, str]:
        """Add the nodes that quantise each token to a row of uint8. Return their output and its scales."""
        blocks = self.node(f"{x}/blocks", "Reshape", x, self.constant([-1, _BLOCK]))
        rotated = self.node(f"{x}/turned", "MatMul", blocks, self.constant(_ROTATION, "int8/rotation"))
        rows = self.node(f"{x}/rows", "Reshape", rotated, self.constant([-1, channels]))
        highest = self.node(f"{x}/highest", "ReduceMax", rows, self.constant([1]), keepdims=0)
        lowest = self.node(f"{x}/lowest", "ReduceMin", rows, self.constant([1]), keepdims=0)
        negated_lowest = self.node(f"{x}/depth", "Neg", lowest)
        max_abs = self.node(f"{x}/reach", "Max", highest, negated_lowest, self.constant(np.float32(1e-12)))
        scales = self.node(f"{x}/scales", "Div", max_abs, self.constant(np.float32(_LARGEST_INPUT)))
        count = self.node(f"{x}/count", "Shape", scales)
        zeros = self.node(f"{x}/zeros", "Expand", self.constant(np.uint8(_INPUT_ZERO)), count)
        return self.node(f"{x}/uint8", "QuantizeLinear", rows, scales, zeros, axis=0), scales
