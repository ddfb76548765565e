"""Times kn's tokenizer and Hugging Face's tokenizers on English prose, in turns, at one thread each."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tokenizers import Tokenizer

LATER_PASSES = 3

# The ids of each text, and the seconds for loading, for a first pass with empty caches, and for the best later one.
type Result = tuple[list[list[int]], list[float]]


def time_reference(path: Path, texts: list[str]) -> Result:
    start = time.perf_counter()
    tokenizer = Tokenizer.from_file(str(path))
    seconds = [time.perf_counter() - start]
    tokenizer.no_padding()
    tokenizer.no_truncation()
    for _ in range(1 + LATER_PASSES):
        start = time.perf_counter()
        encodings = tokenizer.encode_batch_fast(texts)  # its quickest way: one call, and no offsets
        seconds.append(time.perf_counter() - start)
        ids = [encoding.ids for encoding in encodings]
        del encodings
    return ids, [*seconds[:2], min(seconds[2:])]


def time_kn(program: Path, path: Path, texts: list[str]) -> Result:
    result = json.loads(subprocess.check_output([program, path], input=json.dumps(texts).encode()))
    return result["ids"], result["seconds"]


def compare(program: Path, path: Path, texts: list[str], rounds: int) -> str:
    ours, theirs = [float("inf")] * 3, [float("inf")] * 3
    for _ in range(rounds):
        (our_ids, our_seconds), (their_ids, their_seconds) = time_kn(program, path, texts), time_reference(path, texts)
        if our_ids != their_ids:
            sys.exit(f"{path}: the ids differ")
        ours, theirs = list(map(min, ours, our_seconds)), list(map(min, theirs, their_seconds))
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    passes = [
        f"{megabytes / a:.1f} | {megabytes / b:.1f} | {b / a:.1f}" for a, b in zip(ours[1:], theirs[1:], strict=True)
    ]
    return f"| {path.parent.name} | {' | '.join(passes)} | {ours[0]:.2f} | {theirs[0]:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="TOKENIZER.JSON")
    parser.add_argument("--text", type=Path, help="the prose; by default Newton's Opticks, which comes with Go")
    parser.add_argument("--whole", action="store_true", help="encode it as one text, and not by paragraphs")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    go_root = Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip())
    prose = (args.text or go_root / "src/testdata/Isaac.Newton-Opticks.txt").read_text(encoding="utf-8")
    texts = [prose] if args.whole else prose.split("\n\n")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "tokenize.exe")
        subprocess.run(["go", "build", "-o", program, "."], cwd=Path(__file__).parent / "tokenize", check=True)
        print("| tokenizer | first pass: kn, MB/s | tokenizers | ratio | later: kn, MB/s | tokenizers | ratio ", end="")
        print("| load: kn, s | tokenizers |\n" + "| --- " * 9 + "|")
        for path in args.files:
            print(compare(program, path, texts, args.rounds), flush=True)


if __name__ == "__main__":
    main()
