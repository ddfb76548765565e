"""Llama-like decoders with 4-bit weights, in the operators that onnxruntime-genai writes. The codes are noise."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from builders.data_sets import Arrays, record

BLOCK, HEAD = 32, 64


@dataclass(frozen=True)
class Decoder:
    layers: int
    heads: int
    shared_heads: int
    inner: int
    vocabulary: int
    # If set, the activations may be rounded. Otherwise the weights have zero points.
    rounds: bool
    fresh: int = 1
    past: int = 127


SMOLLM2 = Decoder(layers=30, heads=9, shared_heads=3, inner=1536, vocabulary=49152, rounds=True)

DECODERS = {
    "chat_q4": SMOLLM2,
    "chat_q4_prefill": replace(SMOLLM2, fresh=128, past=0),
    "chat_small_q4": Decoder(layers=4, heads=4, shared_heads=2, inner=704, vocabulary=8000, rounds=False),
}


class Builder:
    def __init__(self, sizes: Decoder) -> None:
        self.sizes, self.width = sizes, sizes.heads * HEAD
        self.random = np.random.default_rng(0)
        self.graph = helper.make_graph([], "decoder", [], [])

    def add(self, op: str, *inputs: Any, outputs: tuple[str, ...] = ("?",), **attributes: Any) -> list[str]:
        """An input that is no name becomes a weight, and an output called "?" gets a name."""
        names = [value if isinstance(value, str) else self.weight(value) for value in inputs]
        results = [f"v{len(self.graph.node)}.{i}" if name == "?" else name for i, name in enumerate(outputs)]
        self.graph.node.append(helper.make_node(op, names, results, **attributes))
        return results

    def weight(self, value: Any) -> str:
        name = f"w{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def project(self, x: str, depth: int, cols: int, name: str = "?") -> str:
        blocks = depth // BLOCK
        codes = self.random.integers(1, 16, (2, cols, blocks, BLOCK // 2), np.uint8)
        scales = (self.random.uniform(0.05, 0.2, (cols, blocks)) / depth**0.5).astype(np.float32)
        zeros = [] if self.sizes.rounds else [np.full((cols, (blocks + 1) // 2), 0x88, np.uint8)]
        attributes = {"K": depth, "N": cols, "block_size": BLOCK, "accuracy_level": 4 * self.sizes.rounds}
        packed = codes[0] | codes[1] << 4
        return self.add("MatMulNBits", x, packed, scales, *zeros, outputs=(name,), domain=MICROSOFT, **attributes)[0]

    def add_and_norm(self, x: str, stream: str) -> tuple[str, str]:
        op, gains = "SkipSimplifiedLayerNormalization", np.ones(self.width, np.float32)
        normed, _, _, total = self.add(op, x, stream, gains, outputs=("?", "", "", "?"), domain=MICROSOFT, epsilon=1e-5)
        return normed, total

    def attend(self, x: str, layer: int, context: list[str]) -> str:
        heads, shared = self.sizes.heads, self.sizes.shared_heads
        past, present = ([f"{kind}.{layer}.{part}" for part in ("key", "value")] for kind in CACHES)
        for ports, names, length in (self.graph.input, past, "past"), (self.graph.output, present, "total"):
            ports.extend(port(name, TensorProto.FLOAT, "batch", shared, length, HEAD) for name in names)
        packed = self.project(x, self.width, (heads + 2 * shared) * HEAD)
        attributes: dict[str, Any] = {"num_heads": heads, "kv_num_heads": shared, "do_rotary": 1, "domain": MICROSOFT}
        y = self.add("GroupQueryAttention", packed, "", "", *past, *context, outputs=("?", *present), **attributes)[0]
        return self.project(y, self.width, self.width)

    def context(self) -> list[str]:
        """Returns what every attention takes: the last positions, the total length, and the rotary tables."""
        lengths = self.add("ReduceSum", "attention_mask", [1], keepdims=0)[0]
        counts = self.add("Sub", lengths, 1) + self.add("Gather", *self.add("Shape", "attention_mask"), 1)
        angles = np.outer(np.arange(8192), 1e5 ** -np.linspace(0, 1, HEAD // 2, endpoint=False)).astype(np.float32)
        tables = [self.weight(np.cos(angles)), self.weight(np.sin(angles))]
        return [self.add("Cast", count, to=TensorProto.INT32)[0] for count in counts] + tables

    def model(self) -> onnx.ModelProto:
        sizes, width = self.sizes, self.width
        self.graph.input.append(port("input_ids", TensorProto.INT64, "batch", "sequence"))
        self.graph.input.append(port("attention_mask", TensorProto.INT64, "batch", "total"))
        self.graph.output.append(port("logits", TensorProto.FLOAT, "batch", "sequence", sizes.vocabulary))
        context = self.context()
        stream = self.add("Gather", self.random.standard_normal((sizes.vocabulary, width), np.float32), "input_ids")[0]
        x = self.add("SimplifiedLayerNormalization", stream, np.ones(width, np.float32), epsilon=1e-5)[0]
        for layer in range(sizes.layers):
            x, stream = self.add_and_norm(self.attend(x, layer, context), stream)
            gate, up = (self.project(x, width, sizes.inner) for _ in range(2))
            inner = self.add("Mul", *self.add("Mul", gate, *self.add("Sigmoid", gate)), up)[0]
            x, stream = self.add_and_norm(self.project(inner, sizes.inner, width), stream)
        self.project(x, width, sizes.vocabulary, "logits")
        opsets = [helper.make_opsetid("", 14), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


MICROSOFT, CACHES = "com.microsoft", ("past_key_values", "present")


def port(name: str, element: int, *sizes: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, sizes)


def build(name: str, folder: Path) -> None:
    sizes = DECODERS[name]
    builder = Builder(sizes)
    model = builder.model()
    shape = 1, sizes.shared_heads, sizes.past, HEAD
    feed: Arrays = {port.name: builder.random.standard_normal(shape, np.float32) for port in model.graph.input}
    feed["input_ids"] = builder.random.integers(sizes.vocabulary, size=(1, sizes.fresh))
    feed["attention_mask"] = np.ones((1, sizes.past + sizes.fresh), np.int64)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    record(folder, [feed])
