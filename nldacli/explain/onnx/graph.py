"""Recording NumPy's notation as an ONNX graph, in double precision."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

from nldacli.errors import InputError

MOST_BYTES = 2**31 - 1  # of one protocol buffer, which an ONNX file is
_FRAMING_BYTES = 16  # more than the tag and the length that come before each part of the file

_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.greater: "Greater",
    np.negative: "Neg",
    np.exp: "Exp",
    np.log: "Log",
    np.tanh: "Tanh",
}


class Graph:
    def __init__(self, reserved: Iterable[str], splits_text: bool = False) -> None:
        """`reserved` are the names of the inputs and outputs, which no inner value may have."""
        # The oldest versions that will do, so that older runtimes open the file. Regular expressions came with 20.
        self.operator_sets = {"": 20 if splits_text else 17, "ai.onnx.ml": 3}
        self.ir_version = 9 if splits_text else 8
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._reserved, self._count = set(reserved), 0
        self._bytes = 0

    @property
    def domains(self) -> list[str]:
        return sorted({node.domain for node in self.nodes})

    def add(self, operator: str, *operands: Any, output: str | None = None, **attributes: Any) -> "Tensor":
        """An operand is a Tensor, or else a constant."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in operands]
        result = Tensor(self, output or self._new_name())
        self.nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        self.make_room(self.nodes[-1].ByteSize())
        return result

    def make_room(self, size: int) -> None:
        """Count so many more bytes of the file, and refuse a model as soon as it cannot fit."""
        self._bytes += size + _FRAMING_BYTES
        if self._bytes > MOST_BYTES:
            raise InputError(
                "This model needs more than 2 GB as an ONNX file, which is that format's limit. Apply it with nlda "
                "predict or nldacli.load, or train it on fewer inputs or with fewer units."
            )

    def side_by_side(self, parts: Sequence["Tensor"]) -> "Tensor":
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=1)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        self.make_room(array.nbytes)  # first, since protobuf cannot even hold an array above the limit
        self.constants.append(numpy_helper.from_array(array, self._new_name()))
        self.make_room(self.constants[-1].ByteSize() - array.nbytes)
        return self.constants[-1].name

    def _new_name(self) -> str:
        self._count += 1
        name = f"_{self._count}"
        return self._new_name() if name in self._reserved else name


@dataclass(frozen=True, eq=False)
class Tensor(NDArrayOperatorsMixin):
    """A value in the graph, mostly of shape (rows, columns)."""

    graph: Graph
    name: str

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, out: object = None) -> "Tensor":
        if function is np.square:
            return self * self
        if function is np.log1p:
            return np.log(self + 1.0)
        numbers = (each if isinstance(each, Tensor) else np.asarray(each, float) for each in operands)
        result = self.graph.add(_OPERATORS[function], *numbers)
        return result.as_numbers() if function is np.greater else result

    def __array_function__(self, function: Any, types: object, arguments: Any, options: object) -> "Tensor":
        return self.graph.side_by_side(*arguments) if function is np.hstack else NotImplemented

    def __getitem__(self, index: tuple[slice, Any]) -> "Tensor":
        """Some columns, or one."""
        return self.graph.add("Gather", self, np.asarray(index[1], np.int64), axis=1)

    def look_up(self, table: np.ndarray) -> "Tensor":
        """table[self]."""
        return self.graph.add("Gather", table, self.graph.add("Cast", self, to=TensorProto.INT64), axis=0)

    def max(self, axis: int, keepdims: bool) -> "Tensor":
        if self.graph.operator_sets[""] > 17:  # the axes have become an operand
            return self.graph.add("ReduceMax", self, np.array([axis]), keepdims=int(keepdims))
        return self.graph.add("ReduceMax", self, axes=[axis], keepdims=int(keepdims))

    def sum(self, axis: int, keepdims: bool) -> "Tensor":
        return self.graph.add("ReduceSum", self, np.array([axis]), keepdims=int(keepdims))

    def argmax(self, axis: int) -> "Tensor":
        return self.graph.add("ArgMax", self, axis=axis, keepdims=0)

    def clip(self, lowest: Any, highest: Any, out: object = None) -> "Tensor":
        return self.graph.add("Min", self.graph.add("Max", self, lowest), highest)

    def is_nan(self) -> "Tensor":
        return self.graph.add("IsNaN", self)

    def as_numbers(self) -> "Tensor":
        return self.graph.add("Cast", self, to=TensorProto.DOUBLE)

    def with_axis(self, axis: int) -> "Tensor":
        return self.graph.add("Unsqueeze", self, np.array([axis]))
