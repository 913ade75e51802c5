"""A torch module as an ONNX graph."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_OPSET = 20


def traced(module: nn.Module, inputs: dict[str, Tensor], *, int8: bool = False, **options: Any) -> Any:
    """An `onnx.ModelProto` with inputs like these examples. `options` are those of `torch.onnx.export`.

    `int8` quantises its linear layers.
    """
    from mlcc.training.quantise import quantise

    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
            **options,
        )
    assert program is not None
    model = program.model_proto
    if int8:
        quantise(model)
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this machine
    return model


def prepend_backbone(head: Any, backbone: bytes) -> None:
    """Make `head`, a graph over a batch of features, take pixels. `backbone` gives one image's features.

    The backbone's graph stays as it is, and is run for each image in turn. Traced again for a whole batch, it
    would round its floats otherwise, and 8-bit arithmetic makes such a difference grow from layer to layer.
    """
    from onnx import ModelProto, compose, helper, numpy_helper

    model = compose.add_prefix(ModelProto.FromString(backbone), "backbone/", inplace=True)
    graph, features = head.graph, [each.name for each in head.graph.input]
    stacked, axis = [f"{name}/stacked" for name in features], "backbone/second_axis"
    nodes = [
        helper.make_node("Unsqueeze", ["pixels", axis], ["pixels/stacked"]),
        helper.make_node("Scan", ["pixels/stacked"], stacked, body=model.graph, num_scan_inputs=1),
        *(
            helper.make_node("Squeeze", [each, axis], [name])
            for each, name in zip(stacked, features, strict=True)
        ),
    ]
    for position, node in enumerate(nodes):
        graph.node.insert(position, node)
    graph.initializer.append(numpy_helper.from_array(np.array([1], np.int64), axis))
    graph.value_info.extend(graph.input)
    del graph.input[:]
    pixels = graph.input.add(name="pixels", type=model.graph.input[0].type)
    pixels.type.tensor_type.shape.dim[0].dim_param = "batch"
    own_domains = {opset.domain for opset in head.opset_import}
    head.opset_import.extend(opset for opset in model.opset_import if opset.domain not in own_domains)
