"""Runs commands against a deadline, and writes down all that they say as they say it."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Result:
    part: str
    name: str
    ms: float | None = None
    error: str | None = None


class Journal:
    """Its folder gets results.jsonl, with a line for each result, and log.txt, with whatever else is printed."""

    def __init__(self, folder: Path, seconds: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.start, self.seconds = time.monotonic(), seconds
        self.results: list[Result] = []
        self.results_file = (folder / "results.jsonl").open("a", buffering=1, encoding="utf-8")
        self.log = (folder / "log.txt").open("a", buffering=1, encoding="utf-8")
        self.lock = threading.Lock()

    def left(self) -> float:
        return self.start + self.seconds - time.monotonic()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.start:4.0f}s] {text}", flush=True)

    def note(self, line: str) -> None:
        with self.lock:
            self.log.write(line + "\n")

    def record(self, result: Result) -> None:
        with self.lock:
            self.results.append(result)
            self.results_file.write(json.dumps(asdict(result)) + "\n")
        self.note(f"== {result}")
        if result.error:
            self.say(f"FAILED {result.part}: {result.name}: {result.error[:600]}")

    def run(self, command: list[str], read: Callable[[str], None], seconds: float, **variables: str) -> str | None:
        """Gives read each line that a command prints, and returns what went wrong, if anything."""
        seconds = min(seconds, self.left())
        if seconds <= 0:
            return "there was no time left"
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | variables,
            start_new_session=True,
        ) as process:
            late = threading.Event()

            def stop() -> None:
                late.set()
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # the sanitizer has a child

            timer = threading.Timer(seconds, stop)
            timer.daemon = True
            timer.start()
            for line in process.stdout or ():
                read(line.rstrip("\n"))
            status = process.wait()
            timer.cancel()
        if late.is_set():
            return f"it was stopped after {seconds:.0f} s"
        return f"it ended with status {status}; see log.txt" if status else None
