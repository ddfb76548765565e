"""Run an ONNX model over a Spark DataFrame, with kncli. See docs/bulk.md."""

import csv
import io
import json
import os
import shutil
import subprocess
from collections.abc import Mapping

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from . import _shipping, _task
from ._task import KnError

__all__ = ["KnError", "apply_model"]

# The code of a task travels with it, so that executors need not have this package.
cloudpickle.register_pickle_by_value(_task)


def apply_model(
    frame: DataFrame,
    model: str | os.PathLike[str],
    *,
    kncli: str | os.PathLike[str] | None = None,
    executor_kncli: str | os.PathLike[str] | None = None,
    **options: object,
) -> DataFrame:
    """Return the frame's columns, the model's outputs, and `error`, which is null but for a bad row.

    `model` is a file or folder on the driver, or an hf:// name. `options` are the flags of `kncli bulk`, such as
    `text="body"`, `keep=["id"]`, `crop=True` or `pixel_max=255`.

    `kncli` is by default `kncli-static` or `kncli` on the driver's PATH. It is also what the executors are sent, unless
    they are another kind of machine and `executor_kncli` is a static one for that.

    Raises KnError at once if the model cannot be opened, or the frame's columns do not fit it.
    """
    program = shutil.which(kncli) if kncli else shutil.which("kncli-static") or shutil.which("kncli")
    if program is None:
        raise KnError(f"there is no program {kncli or 'kncli-static or kncli on the PATH'}")
    options = {name: value for name, value in options.items() if value is not None}
    labels = options.pop("labels", None)
    flags = _flags(options)
    files = json.loads(_ask([program, "bulk", "--model-files", *flags, "--", os.fspath(model)]))

    # A stream with no rows gives the schema.
    nothing = io.BytesIO()
    pa.ipc.new_stream(nothing, to_arrow_schema(frame.schema)).close()
    local = [*flags, f"--labels={labels}"] if labels else flags
    answer = _ask([program, "bulk", "-o", "-", *local, "--", files[0], "-"], nothing.getvalue())
    own = {field.name: field for field in frame.schema}
    fields = pa.ipc.open_stream(answer).schema
    kept = len(_items(options.get("keep", frame.columns)))
    schema = StructType(
        [own[name] for name in fields.names[:kept]]
        + [StructField(field.name, from_arrow_type(_task.signed(field.type))) for field in list(fields)[kept:]]
    )

    package = _shipping.ship(
        frame.sparkSession.sparkContext, os.fspath(executor_kncli or program), files, str(labels) if labels else None
    )
    return frame.mapInArrow(lambda batches: _task.run(package, flags, batches), schema)


def _items(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return [f"{name}={size}" for name, size in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for option, value in options.items():
        flag = "--" + option.replace("_", "-")
        if option in ("rejects", "threads", "output_path"):
            raise KnError(
                f"{option} is not for a Spark job: bad rows get an error, and spark.task.cpus sets the threads"
            )
        if isinstance(value, bool):
            flags += [flag] * value
        elif option in ("output", "dim"):
            flags += [f"{flag}={item}" for item in _items(value)]
        elif isinstance(value, list | tuple) or option in ("keep", "columns"):
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow(_items(value))
            flags.append(f"{flag}={line.getvalue()}")
        else:
            flags.append(f"{flag}={value}")
    return flags


def _ask(command: list[str], stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if done.returncode != 0:
        raise _task.failure(done.returncode, done.stderr)
    return done.stdout
