"""Times kncli embed against ONNX Runtime with tokenizers in padded batches, in turns, on texts of mixed lengths.

The model is a folder with onnx/model.onnx, tokenizer.json and mean pooling. kn's time is that of its whole process,
with loading the model; the other side's is not.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

BATCH = 32
MOST_TOKENS = 256


def mixed_texts(count: int) -> list[str]:
    """Returns sentences and paragraphs of kn's docs, in no order."""
    pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
    paragraphs = [" ".join(p.split()) for page in pages for p in page.read_text().split("\n\n") if p[:1].isalpha()]
    sentences = [s for p in paragraphs for s in re.split(r"(?<=\.) ", p)]
    return random.Random(0).choices(paragraphs + sentences, k=count)


def embed_padded(session: onnxruntime.InferenceSession, tokenizer: Tokenizer, texts: list[str]) -> NDArray[np.float32]:
    vectors = []
    for start in range(0, len(texts), BATCH):
        encodings = tokenizer.encode_batch(texts[start : start + BATCH])
        known = {
            "input_ids": np.array([e.ids for e in encodings]),
            "attention_mask": np.array([e.attention_mask for e in encodings]),
            "token_type_ids": np.array([e.type_ids for e in encodings]),
        }
        states = session.run(None, {port.name: known[port.name] for port in session.get_inputs()})[0]
        vectors.append(np.einsum("btd,bt->bd", states, known["attention_mask"].astype(np.float32)))
    return unit_rows(np.concatenate(vectors))


def unit_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kncli")
    parser.add_argument("model", type=Path)
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    texts = mixed_texts(args.texts)
    tokenizer = Tokenizer.from_file(str(args.model / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    lengths = [len(e.ids) for e in tokenizer.encode_batch(texts)]
    print(f"{len(texts)} texts of {min(lengths)} to {max(lengths)} tokens; the mean is {statistics.mean(lengths):.0f}")
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.model / "onnx" / "model.onnx", options)
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "vectors.npy"
        command = [args.kncli, "embed", args.model, "--jsonl", "--truncate", f"--threads={args.threads}", "-o", output]
        for _ in range(args.rounds):
            start = time.perf_counter()
            subprocess.run(command, input=lines, text=True, check=True)
            middle = time.perf_counter()
            expected = embed_padded(session, tokenizer, texts)
            ours.append(middle - start)
            theirs.append(time.perf_counter() - middle)
            np.testing.assert_allclose(unit_rows(np.load(output)), expected, atol=1e-4)
    kn, ort = statistics.median(ours), statistics.median(theirs)
    print(f"kn {kn:.2f} s, ONNX Runtime {onnxruntime.__version__} {ort:.2f} s: {ort / kn:.2f} times as fast")


if __name__ == "__main__":
    main()
