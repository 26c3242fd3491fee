"""The speech finder's graph, with the same weights and arithmetic in a quicker shape."""

from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

FIRST_AXIS, ROW_AXIS = "first_axis", "row_axis"
# What a convolution along one axis must also say of a second, along which it does nothing.
NEUTRAL = {"dilations": 1, "kernel_shape": 1, "strides": 1}


def quickened(detector: Path) -> bytes:
    """onnxruntime convolves a batch's windows one by one. As rows of an image they go together."""
    model = onnx.load(detector)
    nodes = [new for node in model.graph.node for new in _over_rows(node)]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    for name, axis in ((FIRST_AXIS, 0), (ROW_AXIS, 2)):
        model.graph.initializer.append(numpy_helper.from_array(np.array([axis], np.int64), name))
    return model.SerializeToString()


def _over_rows(node: NodeProto) -> list[NodeProto]:
    if node.op_type != "Conv":
        return [node]
    (windows, weight, *bias), (output,) = node.input, node.output
    options = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    before, after = options["pads"]
    options |= {name: [value, *options[name]] for name, value in NEUTRAL.items()}
    options |= {"pads": [0, before, 0, after]}
    rows, image, kernel, convolved, result = (f"{output}.{step}" for step in range(5))
    return [
        helper.make_node("Transpose", [windows], [rows], perm=[1, 0, 2]),
        helper.make_node("Unsqueeze", [rows, FIRST_AXIS], [image]),
        helper.make_node("Unsqueeze", [weight, ROW_AXIS], [kernel]),
        helper.make_node("Conv", [image, kernel, *bias], [convolved], **options),
        helper.make_node("Squeeze", [convolved, FIRST_AXIS], [result]),
        helper.make_node("Transpose", [result], [output], perm=[1, 0, 2]),
    ]
