"""Checks kn on this machine's first GPU, within ten minutes. The script `build` makes the folder that it runs from.

The exit status is 0 only if every check finished and passed. Speed is reported beside its targets, and fails nothing.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
REHEARSAL = (HERE / "device").read_text().strip() == "emulator"
MODELS = ("resnet50", "minilm")
SIDE = 72 if REHEARSAL else 4096


class Checks:
    def __init__(self, seconds: float, scratch: Path) -> None:
        self.start, self.seconds, self.scratch = time.monotonic(), seconds, scratch
        self.failed: list[str] = []
        self.unfinished: list[str] = []
        self.passed = 0
        # The sanitizer's runs load what the first runs compiled.
        self.environment = os.environ | {"CUDA_CACHE_PATH": str(scratch / "jit"), "CUDA_CACHE_MAXSIZE": str(4 << 30)}

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.start:4.0f}s] {text}", flush=True)

    def run(self, name: str, command: list[str], share: float = 1) -> str | None:
        """Returns a command's stdout if it succeeds before a share of the whole time has gone."""
        left = self.start + share * self.seconds - time.monotonic()
        if left <= 0:
            self.unfinished.append(name)
            return None
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipe, stderr=pipe, text=True, cwd=self.scratch, env=self.environment, start_new_session=True
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=left)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # the sanitizer has a child
                self.unfinished.append(name)
                return None
        if process.returncode != 0:
            self.failed.append(name)
            self.say(f"FAILED {name}\n{(stdout + stderr)[-3000:]}")
            return None
        self.passed += 1
        return stdout

    def gpucheck(self, *arguments: str) -> str | None:
        flags = ["-emulator", "-time=0"] if REHEARSAL else []
        return self.run(" ".join(arguments), [str(HERE / "gpucheck"), *flags, *arguments], share=0.6)

    def suites(self, title: str, binaries: list[Path], pattern: str, wrapper: list[str]) -> None:
        """Gives each test a process, so that the cores share the compiling and a fault spoils no other test."""
        jobs = {}
        for binary in binaries:
            for test in subprocess.check_output([binary, "-test.list", pattern], text=True).split():
                jobs[f"{title}: {binary.stem} {test}"] = [*wrapper, str(binary), f"-test.run=^{test}$"]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            results = list(pool.map(self.run, jobs, jobs.values()))
        self.say(f"{title}: {sum(result is not None for result in results)} of {len(jobs)} tests passed")


def measure(checks: Checks) -> None:
    """Runs first, while nothing else uses the GPU."""
    command = [sys.executable, str(HERE / "workloads.py"), ".", str(SIDE), *(["--rehearse"] if REHEARSAL else [])]
    printed = checks.run("PyTorch", command, share=0.3)
    theirs: dict[str, dict[str, float]] = json.loads(printed.splitlines()[-1]) if printed else {}
    ours: dict[str, float] = json.loads(checks.gpucheck("kernels", str(SIDE)) or "{}")
    for model in MODELS if theirs else ():
        if times := json.loads(checks.gpucheck("model", model) or "{}"):
            checks.say(f"{model} agrees with PyTorch; opening it took {times['open']:.0f} ms")
            rows = [name for name in theirs if name.startswith(model)]
            ours |= {name: times[f"test_data_set_{n}"] for n, name in enumerate(rows)}

    print(f"{'milliseconds':20}{'kn':>10}{'eager':>10}{'graphs':>10}")
    for name in theirs | ours:
        row = ours.get(name), theirs.get(name, {}).get("eager"), theirs.get(name, {}).get("graphs")
        print(f"{name:20}" + "".join(f"{'-':>10}" if ms is None else f"{ms:10.3f}" for ms in row))
    targets = [(f"{model} batch 1", f"{model} batch 1", 2.0) for model in MODELS]
    for name, rival, target in [*targets, ("gemm f32", "gemm f32", 0.8), ("chain", "copy", 0.85)]:
        if ours.get(name) and rival in theirs:
            ratio = theirs[rival]["eager"] / ours[name]
            print(f"{name} has {ratio:.2f} times the speed of PyTorch's eager {rival}; the target is {target}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=570, help="when to stop whatever has not finished")
    parser.add_argument("--tests", default="", help="run only the tests whose names match this expression")
    arguments = parser.parse_args()
    pattern = f"^Test.*({arguments.tests})"
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(arguments.seconds, Path(scratch))
        if REHEARSAL:
            checks.say("This is a rehearsal on the emulator, with small models. Its times mean nothing.")
        elif smi := shutil.which("nvidia-smi"):
            checks.say(
                checks.run("nvidia-smi", [smi, "--query-gpu=name,driver_version", "--format=csv,noheader"]) or ""
            )
        measure(checks)
        checks.say(f"instructions: {checks.gpucheck('instructions') or 'did not pass'}")
        binaries = sorted(HERE.glob("*.test"), reverse=True)
        checks.suites("suite", binaries, pattern, [])
        path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
        if sanitizer := shutil.which("compute-sanitizer", path=path):
            # Some tests make the driver refuse an allocation, and some never call it.
            wrapper = [sanitizer, "--error-exitcode=9", "--report-api-errors=no", "--require-cuda-init=no"]
            checks.suites("memcheck", binaries, pattern, [*wrapper, "--tool=memcheck"])
            checks.suites("racecheck", [HERE / "ptx.test"], pattern, [*wrapper, "--tool=racecheck"])
        else:
            checks.say("there is no compute-sanitizer")
    for verdict, names in ("FAILED", checks.failed), ("NOT FINISHED", checks.unfinished):
        if names:
            checks.say(f"{verdict}: {', '.join(names)}")
    checks.say(f"{checks.passed} passed, {len(checks.failed)} failed, {len(checks.unfinished)} not finished")
    return 1 if checks.failed or checks.unfinished else 0


if __name__ == "__main__":
    sys.exit(main())
