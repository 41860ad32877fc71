# SPDX-License-Identifier: MIT
"""braze as an `onnx.backend`, for tools and test suites that take one. It needs the onnx package.

outputs = braze.onnx_backend.prepare(model).run([array])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

import braze


class BrazeRep(BackendRep):
    def __init__(self, proto: onnx.ModelProto, device: str, **options: Any) -> None:
        self.model = braze.load(proto.SerializeToString(), device.lower(), **options)
        defaults = {tensor.name for tensor in proto.graph.initializer}
        self._names = [port.name for port in proto.graph.input if port.name not in defaults]
        self._outputs = namedtupledict("Outputs", [port.name for port in proto.graph.output])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Take a mapping by name, a list in the model's order, or the only input."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            inputs = dict(zip(self._names, listed, strict=True))
        return tuple.__new__(self._outputs, self.model.run(inputs))


class BrazeBackend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BrazeRep:
        """Compile for "CPU", "CUDA" or "CUDA:N". `fusion` and `threads` are as in `braze.load`."""
        options = {name: kwargs[name] for name in ("fusion", "threads") if name in kwargs}
        return BrazeRep(model, device, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        ports = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", ports, results))
        model.opset_import[0].version = kwargs.get("opset_version", model.opset_import[0].version)
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind = device.lower().partition(":")[0]
        return any(each.usable and each.name.partition(":")[0] == kind for each in braze.devices())


prepare = BrazeBackend.prepare
run_model = BrazeBackend.run_model
run_node = BrazeBackend.run_node
supports_device = BrazeBackend.supports_device
