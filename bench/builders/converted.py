"""Models that ONNX Runtime's own tools make from the exported ones."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers import float16, onnx_model

from builders.data_sets import Arrays, load_inputs, record

type Step = Callable[[Path], None]


def dynamic(model: Path, full_range: bool = False) -> None:
    """ONNX Runtime's sums saturate on AVX2 unless the weights keep to 7 bits."""
    quantization.quantize_dynamic(model, model, per_channel=True, reduce_range=not full_range)


class Calibration:
    def __init__(self, feeds: list[Arrays]) -> None:
        self.feeds: Iterator[Arrays] = iter(feeds)

    def get_next(self) -> Arrays | None:
        return next(self.feeds, None)


def static(form: QuantFormat, activations: QuantType, model: Path) -> None:
    upgraded = onnx.version_converter.convert_version(onnx.load(model), 13)  # for a scale in each channel
    onnx.save(upgraded, model)
    reader = Calibration(load_inputs(model.parent))
    quantization.quantize_static(model, model, reader, form, None, True, True, activations)


def halve(model: Path) -> None:
    halved = onnx_model.OnnxModel(float16.convert_float_to_float16(onnx.load(model), keep_io_types=True))
    halved.topological_sort()
    onnx.save(halved.model, model)


def save_optimised(model: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(model)
    onnxruntime.InferenceSession(model.read_bytes(), options)


RECIPES: dict[str, tuple[str, list[Step]]] = {
    "minilm_fp16": ("minilm", [halve]),
    "minilm_int8": ("minilm", [dynamic]),
    "minilm_int8_saved": ("minilm", [dynamic, save_optimised]),
    "minilm_int8_full_range": ("minilm", [partial(dynamic, full_range=True)]),
    "resnet18_qdq": ("resnet18", [partial(static, QuantFormat.QDQ, QuantType.QUInt8)]),
    "mobilenetv2_qoperator": ("mobilenetv2", [partial(static, QuantFormat.QOperator, QuantType.QUInt8)]),
    "mobilenetv2_qdq_s8": ("mobilenetv2", [partial(static, QuantFormat.QDQ, QuantType.QInt8)]),
}


def apply(steps: list[Step], folder: Path) -> None:
    for step in steps:
        step(folder / "model.onnx")
    record(folder, load_inputs(folder))
