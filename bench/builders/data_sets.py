"""Reads and writes the data sets of a case."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

type Arrays = dict[str, NDArray[Any]]

ERRORS_ONLY = 3


def save_data_set(folder: Path, number: int, inputs: Arrays, outputs: Arrays) -> None:
    data_set = folder / f"test_data_set_{number}"
    data_set.mkdir(exist_ok=True)
    for role, arrays in ("input", inputs), ("output", outputs):
        for k, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data_set / f"{role}_{k}.pb")


def load_inputs(folder: Path) -> list[Arrays]:
    def inputs(data_set: Path) -> Arrays:
        tensors = [onnx.load_tensor(data_set / f"input_{k}.pb") for k in range(len(list(data_set.glob("input_*"))))]
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}

    return [inputs(data_set) for data_set in sorted(folder.glob("test_data_set_*"))]


def record(folder: Path, feeds: list[Arrays]) -> None:
    """Saves data sets whose outputs are those of ONNX Runtime, with its optimiser off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = ERRORS_ONLY
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    for number, given in enumerate(feeds):
        inputs = {port.name: given[port.name] for port in session.get_inputs()}
        results = zip(session.get_outputs(), session.run(None, inputs), strict=True)
        save_data_set(folder, number, inputs, {port.name: np.asarray(value) for port, value in results})
