"""The Open Inference Protocol's JSON for the model at $MODEL, as quick as FastAPI and ONNX Runtime plainly make it.

It validates nothing, and runs the model on the event loop, which for a small model is quicker than a pool of threads.
"""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

TYPES = {"FP32": "float32", "FP64": "float64", "INT32": "int32", "INT64": "int64"}
NAMES = {numpy_name: name for name, numpy_name in TYPES.items()}

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # there is a process for each core
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
output_names = [output.name for output in session.get_outputs()]


async def infer(request: Request) -> JSONResponse:
    given = (await request.json())["inputs"]
    inputs = {x["name"]: np.array(x["data"], TYPES[x["datatype"]]).reshape(x["shape"]) for x in given}
    outputs = [
        {"name": name, "datatype": NAMES[y.dtype.name], "shape": y.shape, "data": y.ravel().tolist()}
        for name, y in zip(output_names, session.run(None, inputs), strict=True)
    ]
    return JSONResponse({"model_name": "model", "outputs": outputs})


app = FastAPI()
app.add_api_route("/v2/models/model/infer", infer, methods=["POST"])
