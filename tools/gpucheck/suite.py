"""Runs a binary of Go tests in one process, and so in one CUDA context, and starts it again after a crash."""

import re
import subprocess
from pathlib import Path

from journal import Journal, Result

MOST_MODULES = 200
PROGRESS = re.compile(r"=== (?:RUN|CONT|PAUSE|NAME) +([^/\s]+)")
VERDICT = re.compile(r"( *)--- (PASS|SKIP|FAIL): (\S+)")


class Suite:
    def __init__(self, journal: Journal, part: str, binary: Path, pattern: str) -> None:
        self.journal, self.part, self.binary = journal, part, binary
        self.waiting = subprocess.check_output([binary, "-test.list", pattern], text=True).split()
        self.running = ""
        self.modules = 0

    def conclude(self, test: str, error: str | None) -> None:
        self.waiting.remove(test)
        self.journal.record(Result(self.part, f"{self.binary.stem} {test}", error=error))

    def read(self, line: str) -> None:
        if line == "cudatest: loaded a module":
            self.modules += 1
        elif progress := PROGRESS.match(line):
            self.running = progress[1]
        elif (verdict := VERDICT.match(line)) and verdict[3] in self.waiting:
            self.conclude(verdict[3], "see log.txt" if verdict[2] == "FAIL" else None)
        elif not verdict or verdict[2] != "PASS":
            self.journal.note(f"{self.binary.stem} {self.running}: {line}")

    def run(self, wrapper: list[str], seconds: float) -> None:
        end = self.journal.left() - seconds
        while self.waiting:
            self.running, self.modules = "", 0
            command = [*wrapper, str(self.binary), "-test.v", f"-test.run=^({'|'.join(self.waiting)})$"]
            packs = f"packs/{self.binary.stem}"
            failure = self.journal.run(command, self.read, self.journal.left() - end, KN_PTX_PACKS=packs)
            too_many = f"over {MOST_MODULES}" if self.modules > MOST_MODULES else None
            # The sanitizer fails a run whose tests all passed.
            error = too_many or (None if self.waiting else failure)
            self.journal.record(Result(self.part, f"{self.binary.stem} ran with {self.modules} modules", error=error))
            if self.running in self.waiting:
                self.conclude(self.running, failure or "it gave no verdict")
            if not self.running or self.journal.left() <= max(end, 0):
                for test in list(self.waiting):
                    self.conclude(test, f"not run: {failure}")
