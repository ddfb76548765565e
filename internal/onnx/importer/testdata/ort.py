"""Runs models in ONNX Runtime, for tests.

Each line of input names a folder with model.onnx and inputs.npz. The results go to outputs.npz there, and the answer
is a line of JSON: the error's text, or "".
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def run(folder: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    stored = np.load(folder / "inputs.npz")
    inputs = {name: x.astype(object) if x.dtype.kind == "U" else x for name, x in stored.items()}
    results = session.run(names, inputs)
    results = [y.astype(str) if getattr(y, "dtype", None) == np.dtype(object) else y for y in results]
    np.savez(folder / "outputs.npz", **dict(zip(names, results, strict=True)))


for line in sys.stdin:
    try:
        run(Path(json.loads(line)))
        print('""', flush=True)
    except Exception as error:  # noqa: BLE001 - its exceptions have no common base
        print(json.dumps(f"ONNX Runtime: {error}"), flush=True)
