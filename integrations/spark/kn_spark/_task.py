"""What runs on an executor. It may import only what PySpark's own Python has."""

import contextlib
import itertools
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pyarrow as pa
from pyspark import SparkFiles, TaskContext


class KnError(RuntimeError):
    """kncli has failed. The message is its own."""


class Package(NamedTuple):
    """An archive that the executors have, and the paths within it."""

    archive: str
    model: str
    labels: str | None


def failure(status: int, stderr: bytes) -> KnError:
    ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return KnError(stderr.decode(errors="replace").strip() or f"kncli {ending}")


def signed(kind: pa.DataType) -> pa.DataType:
    """Spark has no unsigned integers."""
    if pa.types.is_list(kind):
        item = signed(kind.value_type)
        return kind if item == kind.value_type else pa.list_(item)
    if pa.types.is_unsigned_integer(kind):
        return {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}[kind.bit_width]
    return kind


class Feeder(threading.Thread):
    """Writes to kncli while the task reads from it, since either pipe may fill."""

    def __init__(self, first: pa.RecordBatch, rest: Iterator[pa.RecordBatch], pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self.schema, self.batches, self.pipe = first.schema, itertools.chain([first], rest), pipe
        self.rows = 0
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            with pa.ipc.new_stream(self.pipe, self.schema) as stream:
                for batch in self.batches:
                    self.rows += batch.num_rows
                    stream.write_batch(batch)
                    self.pipe.flush()
        except BaseException as error:  # noqa: BLE001 - the task raises it
            self.error = error
        finally:
            with contextlib.suppress(OSError):
                self.pipe.close()


def run(package: Package, flags: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Put the rows of one task through one process."""
    rest = iter(batches)
    first = next(rest, None)
    if first is None:
        return
    folder, task = SparkFiles.get(package.archive), TaskContext.get()
    program = os.path.join(folder, "kncli")
    if not os.access(program, os.X_OK):  # Spark unpacks without permissions
        os.chmod(program, 0o755)
    command = [program, "bulk", "-o", "-", f"--threads={task.cpus() if task else 1}", *flags]
    if package.labels:
        command.append("--labels=" + os.path.join(folder, package.labels))
    command += ["--", os.path.join(folder, package.model), "-"]

    with tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
        except OSError as error:
            raise KnError(
                f"kncli does not start here, where it must be a static one for this machine: {error}"
            ) from error
        assert process.stdin and process.stdout
        feeder, rows, broken = Feeder(first, rest, process.stdin), 0, None
        feeder.start()
        try:
            for batch in pa.ipc.open_stream(process.stdout):
                rows += batch.num_rows
                columns = [column.cast(signed(column.type)) for column in batch.columns]
                yield pa.RecordBatch.from_arrays(columns, batch.schema.names)
        except (pa.ArrowInvalid, OSError) as error:
            broken = error  # if kncli has failed, its own message says more
        except BaseException:
            process.kill()
            raise
        finally:
            process.stdout.close()
            status = process.wait()
            feeder.join()
        if status != 0:
            stderr.seek(0)
            raise failure(status, stderr.read())
    if cause := feeder.error or broken:
        raise cause
    if rows != feeder.rows:
        raise KnError(f"kncli gave {rows} rows for {feeder.rows}")
