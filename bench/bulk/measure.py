"""Time kncli bulk as whole processes, from start to end. Use bench/bulk/run."""

import argparse
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq

# A child's peak memory starts at its parent's, so a small process stands between this one and the one that is measured.
METER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def measure(name: str, rows: int, *command: object) -> Cost:
    cost = Cost(*map(float, output_of(sys.executable, "-S", "-c", METER, *command).split()))
    print(
        f"{name}: {rows:,} rows in {cost.seconds:.2f} s, {rows / cost.seconds:,.0f} a second, "
        f"{cost.cpu_seconds / rows * 1e6:,.2f} µs of CPU a row, {cost.megabytes:.0f} MB"
    )
    return cost


def bulk(scratch: Path, rows: int, *arguments: object) -> Cost:
    shutil.rmtree(scratch / "out", ignore_errors=True)
    cost = measure("kncli bulk", rows, scratch / "kncli", "bulk", *arguments, "-o", scratch / "out")
    if sum(pq.read_metadata(part).num_rows for part in (scratch / "out").glob("part-*")) != rows:
        sys.exit("rows are missing")
    return cost


def write_numbers(scratch: Path, model: Path, rows: int) -> Path:
    """A column of seeded floats for each of the model's features, in pyarrow's default row groups and encodings."""
    width = onnxruntime.InferenceSession(model).get_inputs()[0].shape[1]
    random_numbers = np.random.default_rng(0)
    table = pa.table({f"f{i}": random_numbers.standard_normal(rows, np.float32) for i in range(width)})
    pq.write_table(table, scratch / "rows.parquet")
    return scratch / "rows.parquet"


def table(scratch: Path, model: Path, rows: int) -> None:
    source, theirs = write_numbers(scratch, model, rows), scratch / "ort.parquet"
    kn = bulk(scratch, rows, model, source)
    ort = measure(
        "pyarrow and ORT", rows, sys.executable, Path(__file__).with_name("with_ort.py"), model, source, theirs
    )
    last = pq.read_schema(theirs).names[-1]
    got, want = (pq.read_table(path, columns=[last])[last].to_pylist() for path in (scratch / "out", theirs))
    np.testing.assert_allclose(got, want, atol=1e-4)
    print(f"the results agree, and kn is {ort.seconds / kn.seconds:.2f} times as fast")


def growth(scratch: Path, model: Path, rows: int) -> None:
    few, many = (bulk(scratch, count, model, write_numbers(scratch, model, count)) for count in (rows // 10, rows))
    slower, larger = many.seconds / few.seconds, many.megabytes / few.megabytes
    print(f"ten times the rows: {slower:.2f} times the time, {larger:.2f} times the memory")


def embedder(scratch: Path, model: Path, rows: int) -> None:
    """The texts are 5 to 40 words from this repository's README."""
    words, draw = (Path(__file__).parents[2] / "README.md").read_text().split(), random.Random(0)
    words = [word for word in words if word.isalpha()]
    texts = [" ".join(draw.choices(words, k=draw.randint(5, 40))) for _ in range(rows)]
    pq.write_table(pa.table({"body": texts}), scratch / "texts.parquet")
    (scratch / "texts.txt").write_text("\n".join(texts))
    kn = bulk(scratch, rows, model, scratch / "texts.parquet", "--text", "body")
    engine = float(output_of(scratch / "engine", model, scratch / "texts.txt"))
    print(f"the engine alone: {rows / engine:,.0f} a second. With its loading, bulk has {engine / kn.seconds:.0%}.")


def startup(scratch: Path, other: Path, rounds: int) -> None:
    model = Path(__file__).parents[2] / "examples/embed/colours.onnx"
    times: dict[Path, list[float]] = {other: [], scratch / "kncli": []}
    for _ in range(rounds):
        for program, taken in times.items():
            began = time.perf_counter()
            output_of(program, "run", model, "[[1,0,0,1]]")
            taken.append(1000 * (time.perf_counter() - began))
    for name, taken in zip((other, "this kncli"), times.values(), strict=True):
        print(f"{name}: median {np.median(taken):.1f} ms, least {min(taken):.1f} ms")


def main() -> None:
    cases = {
        "table": (table, 10**6),
        "growth": (growth, 5 * 10**6),
        "embedder": (embedder, 2500),
        "startup": (startup, 200),
    }
    parser = argparse.ArgumentParser(prog="bench/bulk/run")
    parser.add_argument("scratch", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("case", choices=cases)
    parser.add_argument("path", type=Path, help="the model, or for startup another kncli")
    parser.add_argument("--count", type=int, help="of the rows, or for startup of the rounds")
    arguments = parser.parse_args()
    case, count = cases[arguments.case]
    case(arguments.scratch, arguments.path, arguments.count or count)


if __name__ == "__main__":
    main()
