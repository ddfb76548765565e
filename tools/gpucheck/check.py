"""Checks kn on this machine's first GPU. The script `build` makes the folder that it runs from.

The exit status is 0 only if every check finished and passed. Speed is reported beside its targets, and fails nothing.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from journal import Journal, Result
from suite import Suite

HERE = Path(__file__).resolve().parent
REHEARSAL = (HERE / "device").read_text().strip() == "emulator"
TESTS = (HERE / "tests").read_text().strip()
GPUCHECK = [str(HERE / "gpucheck"), *(["-emulator", "-time=0"] if REHEARSAL else [])]
WORKLOADS = [sys.executable, "-u", str(HERE / "workloads.py"), *(["--rehearse"] if REHEARSAL else [])]

# What each of kn's times is held against, if not PyTorch's of the same name, and the least speed that is aimed at.
RIVALS = {"chain": "copy"}
TARGETS = {"batch 1": 2.0, "gemm f32": 0.8, "gemm f16": 0.8, "attention f16": 0.7, "chain": 0.85}


def collect(journal: Journal, part: str, command: list[str], seconds: float) -> None:
    """Runs a command that prints its results as lines of JSON."""

    def read(line: str) -> None:
        if line.startswith('{"name"'):
            journal.record(Result(part, **json.loads(line)))
        else:
            journal.note(line)

    if failure := journal.run(command, read, seconds):
        journal.record(Result(part, " ".join(Path(word).name for word in command), error=failure))


def kernels(journal: Journal, part: str) -> None:
    collect(journal, part, [*WORKLOADS, "kernels"], 90)
    collect(journal, part, [*GPUCHECK, "kernels"], 90)


def models(journal: Journal, part: str) -> None:
    collect(journal, part, [*WORKLOADS, "models"], 120)
    for case in sorted(Path("models").glob("*")):
        collect(journal, part, [*GPUCHECK, "model", str(case)], 90)


def suite(journal: Journal, part: str) -> None:
    suites = [Suite(journal, part, binary, TESTS) for binary in HERE.glob("*.test")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda s: s.run([], 300), suites))


def sanitizer(journal: Journal, part: str) -> None:
    """Watches the tests of the kernels, which cover every form of each."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
    program = shutil.which("compute-sanitizer", path=path)
    if not program:
        journal.say("there is no compute-sanitizer")
        return
    wrapper = [program, "--error-exitcode=9", "--require-cuda-init=no"]

    def watch(tool: str) -> None:
        Suite(journal, f"{part} {tool}", HERE / "ptx.test", TESTS).run([*wrapper, f"--tool={tool}"], 180)

    with ThreadPoolExecutor() as pool:
        list(pool.map(watch, ["memcheck", "racecheck"]))


def alone(seconds: float) -> Callable[[Journal, str], None]:
    return lambda journal, part: collect(journal, part, [*GPUCHECK, part], seconds)


# Each has its own processes and its own limit of time, so that a crash or a hang costs no other part.
PARTS = {
    "first": alone(60),
    "instructions": alone(60),
    "kernels": kernels,
    "models": models,
    "suite": suite,
    "sanitizer": sanitizer,
    "tune": alone(300),
}


def print_speeds(results: list[Result]) -> None:
    times = {r.name: r.ms for r in results if r.ms}
    ours = [name for name in times if not name.startswith(("eager ", "graphs "))]
    if ours:
        print(f"{'milliseconds':24}{'kn':>10}{'eager':>10}{'graphs':>10}  speed over eager's")
    for name in ours:
        eager, graphs = (times.get(f"{mode} {RIVALS.get(name, name)}") for mode in ("eager", "graphs"))
        line = f"{name:24}" + "".join(f"{ms:10.3f}" if ms else f"{'-':>10}" for ms in (times[name], eager, graphs))
        targets = "".join(f" (target {least})" for kind, least in TARGETS.items() if kind in name)
        print(line + (f"  {eager / times[name]:.2f}{targets}" if eager else ""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all but tune")
    parser.add_argument("--out", type=Path, default=Path("gpucheck-results"), help="the folder for results and the log")
    parser.add_argument("--seconds", type=float, default=570, help="when to stop whatever has not finished")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(PARTS)}")
    journal = Journal(arguments.out, arguments.seconds)
    if REHEARSAL:
        journal.say("This is a rehearsal on the emulator, with small models. Its times mean nothing.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        shutil.unpack_archive(HERE / "packs.tar.gz", filter="data")
        # The driver starts with nothing compiled, and keeps all that it compiles for the later parts.
        os.environ |= {"CUDA_CACHE_PATH": str(Path("jit").resolve()), "CUDA_CACHE_MAXSIZE": str(4 << 30)}
        for part in arguments.parts or [part for part in PARTS if part != "tune"]:
            before = len(journal.results)
            PARTS[part](journal, part)
            results = journal.results[before:]
            journal.say(f"{part}: {sum(not r.error for r in results)} of {len(results)} passed")
        os.chdir(HERE)
    print_speeds(journal.results)
    failed = sum(bool(r.error) for r in journal.results)
    journal.say(f"{len(journal.results) - failed} passed, {failed} failed or not finished; see {arguments.out}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
