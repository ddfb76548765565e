"""Has NumPy, safetensors, onnx and json read tensorio's files, and write each again in their own ways.

Usage: peers.py OURS THEIRS. OURS holds files named TYPE-SHAPE.FORMAT, whose values are those of `expected`.
A file that THEIRS gets is named WAY.TYPE-SHAPE.FORMAT.
"""

import json
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Target = Callable[[str], Path]

NAME = "größe"
TYPES: dict[str, Any] = {"bool": np.bool_, "bf16": ml_dtypes.bfloat16}
TYPES |= {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
TYPES |= {f"f{8 * size}": f"f{size}" for size in (2, 4, 8)}


def expected(kind: str, shape: str) -> Array:
    dtype = np.dtype(TYPES[kind])
    if kind == "bool":
        values = np.array([True, False, False, True, True, False])
    elif kind[0] in "iu":
        values = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min, 0, 1, 2, 100], dtype)
    else:
        values = np.array([0.1, -0.0, np.nan, np.inf, -np.inf, -1e-7]).astype(dtype)
    matrix = values.reshape(2, 3)
    return {"matrix": matrix, "scalar": values[:1].reshape(()), "empty": matrix[:0]}[shape]


def check(got: Array, want: Array) -> None:
    if (got.dtype, got.shape, got.tobytes()) != (want.dtype, want.shape, want.tobytes()):
        raise ValueError(f"read {got!r}, want {want!r}")


def npy(ours: Path, want: Array, target: Target) -> None:
    check(np.load(ours), want)
    np.save(target("plain"), want)
    np.save(target("fortran"), want.copy(order="F"))
    np.save(target("big"), want.astype(want.dtype.newbyteorder(">")))
    for major in (2, 3):
        with target(f"version{major}").open("wb") as file:
            np.lib.format.write_array(file, want, (major, 0))


def npz(ours: Path, want: Array, target: Target) -> None:
    with np.load(ours) as archive:
        check(archive[NAME], want)
    named: dict[str, Any] = {NAME: want}
    np.savez(target("stored"), **named)
    np.savez_compressed(target("deflated"), **named)
    # Lowering the threshold gives a small archive the records of one over 4 GiB.
    threshold = vars(zipfile)["ZIP64_LIMIT"]
    vars(zipfile)["ZIP64_LIMIT"] = 1
    np.savez(target("zip64"), **named)
    vars(zipfile)["ZIP64_LIMIT"] = threshold


def safe(ours: Path, want: Array, target: Target) -> None:
    check(safetensors.numpy.load_file(ours)[NAME], want)
    safetensors.numpy.save_file({NAME: want}, target("plain"), {"format": "np"})


def pb(ours: Path, want: Array, target: Target) -> None:
    proto = onnx.load_tensor(ours)
    onnx.checker.check_tensor(proto)
    check({proto.name: onnx.numpy_helper.to_array(proto)}[NAME], want)
    onnx.save_tensor(onnx.numpy_helper.from_array(want, NAME), target("raw"))
    onnx.save_tensor(onnx.helper.make_tensor(NAME, proto.data_type, want.shape, want.ravel()), target("typed"))


def widened(want: Array) -> Array:
    return want if want.dtype.kind in "biu" else want.astype(np.float64)


def lists(ours: Path, want: Array, target: Target) -> None:
    value = json.loads(ours.read_text("utf-8"))[NAME]
    got = np.zeros(value["shape"]) if want.size == 0 else np.array(value, widened(want).dtype)
    check(got.astype(want.dtype), want)
    if want.size > 0:
        target("dumps").write_text(json.dumps({NAME: widened(want).tolist()}, indent=1))


def table(ours: Path, want: Array, target: Target) -> None:
    if want.dtype == np.bool_:
        check(np.loadtxt(ours, str, delimiter=",") == "true", want)
    else:
        check(np.loadtxt(ours, widened(want).dtype, delimiter=",").astype(want.dtype), want)
    np.savetxt(target("savetxt"), widened(want), "%d" if want.dtype.kind in "iu" else "%.18e", header="a b c")


def main() -> None:
    ours, theirs = map(Path, sys.argv[1:])
    formats = {".npy": npy, ".npz": npz, ".safetensors": safe, ".pb": pb, ".json": lists, ".csv": table}
    for path in sorted(ours.iterdir()):

        def target(way: str, name: str = path.name) -> Path:
            return theirs / f"{way}.{name}"

        try:
            formats[path.suffix](path, expected(*path.stem.split("-")), target)
        except Exception as error:
            error.add_note(f"in {path.name}")
            raise


if __name__ == "__main__":
    main()
