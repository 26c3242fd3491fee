"""An ONNX graph that is written as arithmetic on its values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor

OPSET, IR_VERSION = 20, 9
END = np.iinfo(np.int64).max


class Graph(ABC):
    """From the `samples` of one clip to the values that `serialised` is given."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self.samples = Value(self, "samples")

    @abstractmethod
    def table(self, weight: Tensor) -> "Value":
        """Many weights as floats, though they are kept in fewer bits."""

    @abstractmethod
    def product(self, frames: "Value", weight: Tensor) -> "Value":
        """`frames @ weight.T`."""

    def convolution_product(self, frames: "Value", weight: Tensor) -> "Value":
        """`product`, where it stands for a convolution."""
        return self.product(frames, weight)

    def constant(self, content: Any) -> "Value":
        """A tensor, array, list or number. Python's floats become float32."""
        array = content.numpy(force=True) if isinstance(content, Tensor) else np.asarray(content)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return Value(self, self._constants[-1].name)

    def apply(self, operator: str, inputs: Any, outputs: int = 1, **options: Any) -> list["Value"]:
        values = [one if isinstance(one, Value) else self.constant(one) for one in inputs]
        names = [f"v{len(self._nodes)}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(operator, [v.name for v in values], names, **options))
        return [Value(self, name) for name in names]

    def serialised(self, **outputs: "Value") -> bytes:
        named = [helper.make_node("Identity", [v.name], [name]) for name, v in outputs.items()]
        graph = helper.make_graph(
            [*self._nodes, *named],
            "slurpfood",
            [helper.make_tensor_value_info(self.samples.name, TensorProto.FLOAT, ["time"])],
            [ValueInfoProto(name=name) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()


@dataclass(frozen=True)
class Value:
    """A tensor that the graph will compute."""

    graph: Graph
    name: str

    def op(self, operator: str, *others: Any, **options: Any) -> "Value":
        """Any of ONNX's operators, with this as its first input."""
        return self.graph.apply(operator, [self, *others], **options)[0]

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)

    def float(self) -> "Value":
        return self.op("Cast", to=TensorProto.FLOAT)

    def reshape(self, *shape: int) -> "Value":
        """A size of 0 keeps that of the same axis."""
        return self.op("Reshape", shape)

    def permute(self, *axes: int) -> "Value":
        return self.op("Transpose", perm=axes)

    def rows(self, start: int = 0, stop: Any = END, step: int = 1) -> "Value":
        stop = stop.reshape(1) if isinstance(stop, Value) else [stop]
        return self.op("Slice", [start], stop, [0], [step])

    def split(self, sizes: list[int], axis: int) -> list["Value"]:
        return self.graph.apply("Split", [self, sizes], len(sizes), axis=axis)

    def mean(self, *axes: int) -> "Value":
        """This and `sum` keep their axes, with a size of 1."""
        return self.op("ReduceMean", axes)

    def sum(self, *axes: int) -> "Value":
        return self.op("ReduceSum", axes)

    def length(self) -> "Value":
        return self.op("Shape").op("Gather", 0)

    def row_numbers(self) -> "Value":
        return self.graph.constant(0).op("Range", self.length(), 1)


def side_by_side(values: list[Value]) -> Value:
    return values[0].op("Concat", *values[1:], axis=-1)
