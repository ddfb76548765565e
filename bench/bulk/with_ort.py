"""What kncli bulk does, as it is done with pyarrow and ONNX Runtime: with_ort.py MODEL INPUT OUTPUT"""

import sys

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq


def column(output: object) -> pa.Array:
    if isinstance(output, list):  # a ZipMap's dictionary for each row
        output = np.array([list(row.values()) for row in output], np.float32)
    values = np.asarray(output)
    return pa.array(values) if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def main(model: str, source: str, target: str) -> None:
    session, writer = onnxruntime.InferenceSession(model), None
    for batch in pq.ParquetFile(source).iter_batches():
        matrix = np.column_stack([values.to_numpy() for values in batch.columns])
        outputs = session.run(None, {session.get_inputs()[0].name: matrix})
        for port, output in zip(session.get_outputs(), outputs, strict=True):
            batch = batch.append_column(port.name, column(output))
        writer = writer or pq.ParquetWriter(target, batch.schema, use_dictionary=False)
        writer.write_batch(batch)
    if writer:
        writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
