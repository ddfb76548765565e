"""Times sparse x dense in kn, SciPy and PyTorch, in turns, at one thread each. It needs Go, SciPy and PyTorch."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

KN_WAYS = {"run": "kn Run", "into": "kn RunInto", "fed": "kn RunInto, fed pattern"}
DEGREE_EXPONENT = 2.5
WARM_UP_ROUNDS = 3


def power_law_pattern(size: int, count: int, uniform_columns: bool) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Returns the CSR pattern of a Chung-Lu graph with exactly count entries, and its hubs in random places."""
    random = np.random.default_rng(0)
    weights = np.arange(1, size + 1) ** (-1 / (DEGREE_EXPONENT - 1))
    row_odds = random.permutation(weights / weights.sum())
    column_odds = None if uniform_columns else random.permutation(row_odds)
    offsets = np.empty(0, np.int64)
    while missing := count - len(offsets):
        drawn = random.choice(size, missing, p=row_odds) * size + random.choice(size, missing, p=column_odds)
        offsets = np.union1d(offsets, drawn)
    return np.searchsorted(offsets, np.arange(size + 1) * size).astype(np.int32), (offsets % size).astype(np.int32)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ask(worker: subprocess.Popen[str], way: str) -> float:
    assert worker.stdin and worker.stdout
    print(way, file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise SystemExit("kn's side has failed")
    return float(answer)


def take_turns(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Shuffles each round, so that no engine always finds the cache as one other has left it."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    random = np.random.default_rng(1)
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name in random.permutation(list(timers)):
            times[name].append(timers[name]())
    return {name: samples[WARM_UP_ROUNDS:] for name, samples in times.items()}


def report(times: dict[str, list[float]]) -> None:
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    print("| engine | median ms | least ms | SciPy/this | PyTorch/this |\n| --- | --- | --- | --- | --- |")
    for name, median in medians.items():
        ratios = f"{medians['SciPy'] / median:.2f} | {medians['PyTorch'] / median:.2f}"
        print(f"| {name} | {1e3 * median:.1f} | {1e3 * min(times[name]):.1f} | {ratios} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="of the sparse matrix, which is square")
    parser.add_argument("--nonzeros", type=int, default=2_000_000)
    parser.add_argument("--width", type=int, default=64, help="the columns of the dense matrix")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--uniform-columns", action="store_true", help="only the rows follow the power law")
    args = parser.parse_args()
    if min(args.rows, args.nonzeros, args.width, args.rounds) < 1 or 4 * args.nonzeros > args.rows**2:
        parser.error("the numbers must be positive, and the nonzeros at most a quarter of the matrix")

    pointers, columns = power_law_pattern(args.rows, args.nonzeros, args.uniform_columns)
    random = np.random.default_rng(2)
    values = random.standard_normal(args.nonzeros, np.float32)
    x = random.standard_normal((args.rows, args.width), np.float32)
    size = (args.rows, args.rows)
    in_scipy = scipy.sparse.csr_array((values, columns, pointers), shape=size)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    in_torch = torch.sparse_csr_tensor(torch.tensor(pointers), torch.tensor(columns), torch.tensor(values), size)
    torch_x = torch.from_numpy(x)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, array in {"pointers": pointers, "columns": columns, "values": values, "x": x}.items():
            np.save(folder / name, array)
        subprocess.run(["go", "build", "-o", folder / "worker", "."], cwd=Path(__file__).parent, check=True)
        one_thread = os.environ | {"GOMAXPROCS": "1"}  # so that the garbage collector gets no core of its own
        pipe = subprocess.PIPE
        with subprocess.Popen([folder / "worker", folder], stdin=pipe, stdout=pipe, text=True, env=one_thread) as kn:
            timers: dict[str, Callable[[], float]] = {name: partial(ask, kn, way) for way, name in KN_WAYS.items()}
            timers["SciPy"] = partial(seconds, lambda: in_scipy @ x)
            timers["PyTorch"] = partial(seconds, lambda: in_torch @ torch_x)
            times = take_turns(timers, args.rounds)
        results = {name: np.load(folder / f"{way}.npy") for way, name in KN_WAYS.items()}

    want = in_scipy @ x
    for name, got in (results | {"PyTorch": (in_torch @ torch_x).numpy()}).items():
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max(), err_msg=name)
    print(f"{args.rows} rows, {len(columns)} nonzeros (at most {np.diff(pointers).max()} in a row), width {args.width}")
    print(f"f32, one thread, SciPy {scipy.__version__}, PyTorch {torch.__version__}\n")
    report(times)


if __name__ == "__main__":
    main()
