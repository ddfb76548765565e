"""PyTorch's side of the GPU check: makes the models, writes them as cases for kn, and times PyTorch on the same work.

It prints a line of JSON for each time. The models are written out here so that only PyTorch and onnx are needed.
"""

import argparse
import copy
import json
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


def report(name: str, ms: float) -> None:
    print(json.dumps({"name": name, "ms": ms}))


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)  # as it is once a batch norm is folded in
    nn.init.normal_(conv.weight, 0, (inputs * kernel * kernel) ** -0.5)
    return conv


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow, self.middle = convolution(inputs, width, 1), convolution(width, width, 3, stride)
        self.widen = convolution(width, 4 * width, 1)
        self.skip = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.widen(self.middle(self.narrow(x).relu()).relu()) + self.skip(x))


def resnet(width: int, depths: list[int]) -> nn.Module:
    layers, channels = [convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(channels, width << stage, 2 if stage > 0 and block == 0 else 1))
            channels = 4 * width << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class EncoderLayer(nn.Module):
    HEAD = 32

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // self.HEAD
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        split = (x.shape[0], x.shape[1], self.heads, self.HEAD)
        q, k, v = (project(x).view(split).transpose(1, 2) for project in self.projections)
        attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.mix(attended))
        result: Tensor = self.second_norm(x + self.feed(x))
        return result


class Bert(nn.Module):
    """BERT's encoder, on sentences that need no padding."""

    def __init__(self, vocabulary: int, length: int, width: int, depth: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Parameter(torch.randn(length, width))
        self.layers = nn.Sequential(nn.LayerNorm(width), *(EncoderLayer(width) for _ in range(depth)))

    def forward(self, ids: Tensor) -> Tensor:
        result: Tensor = self.layers(self.words(ids) + self.places)
        return result


class Clock:
    def __init__(self, device: str, seconds: float) -> None:
        self.device, self.seconds = device, seconds

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def median(self, work: Callable[[], object], repeats: int = 1) -> float:
        """Times rounds of so many calls, to the end of the device's work, and leaves out the first round."""
        rounds: list[float] = []
        while len(rounds) < 4 or sum(rounds[1:]) < self.seconds:
            start = time.perf_counter()
            for _ in range(repeats):
                work()
            self.wait()
            rounds.append(time.perf_counter() - start)
        return 1000 * statistics.median(rounds[1:]) / repeats

    def captured(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Returns the replay of a CUDA graph of work that has run before. A rehearsal has no graphs."""
        if self.device != "cuda":
            return work
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.cuda.stream(stream):
            work()  # what the libraries set up for a stream cannot be set up during a capture
        self.wait()
        with torch.cuda.graph(graph, stream=stream):
            result = work()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    def compare(self, name: str, work: Callable[[], Tensor]) -> None:
        """Times the device alone, on calls that follow each other at once."""
        report(f"eager {name}", self.median(work, 20))
        report(f"graphs {name}", self.median(self.captured(work), 20))

    def whole_runs(self, name: str, model: nn.Module, x: Tensor) -> None:
        """Times from host memory to host memory, as a run of kn goes."""
        on_device = x.to(self.device)
        y: Tensor = model(on_device).cpu()

        def through(compute: Callable[[], Tensor]) -> None:
            on_device.copy_(x)
            y.copy_(compute())

        eager = partial(model, on_device)
        report(f"eager {name}", self.median(partial(through, eager)))
        report(f"graphs {name}", self.median(partial(through, self.captured(eager))))


def model_case(clock: Clock, name: str, model: nn.Module, inputs: list[Tensor], dtype: torch.dtype) -> None:
    """The expected results are computed in f32, from the same rounded weights and inputs."""

    def cast(x: Tensor, to: torch.dtype) -> Tensor:
        return x.to(to) if x.is_floating_point() else x

    folder = Path("models", name)
    folder.mkdir(parents=True)
    model, inputs = copy.deepcopy(model).eval().to(clock.device, dtype), [cast(x, dtype) for x in inputs]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            (inputs[-1][:2].to(clock.device),),
            str(folder / "model.onnx"),
            input_names=["x"],
            output_names=["y"],
            dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    exact = copy.deepcopy(model).float()
    if dtype == torch.float16:  # the layout that cuDNN's tensor cores want
        for weight in model.parameters():
            weight.data = weight.contiguous(memory_format=torch.channels_last) if weight.dim() == 4 else weight.data
    for n, x in enumerate(inputs):
        clock.whole_runs(f"{name} batch {len(x)}", model, x)
        y = exact(cast(x, torch.float32).to(clock.device)).to("cpu", dtype)
        data_set = folder / f"test_data_set_{n}"
        data_set.mkdir()
        for role, port, tensor in ("input", "x", x), ("output", "y", y):
            onnx.save_tensor(onnx.numpy_helper.from_array(tensor.numpy(), port), str(data_set / f"{role}_0.pb"))


def models(clock: Clock) -> None:
    if clock.device == "cpu":
        batches, side, length, vocabulary = (1, 3), 32, 16, 100
        vision, text = resnet(8, [1, 2]), Bert(vocabulary, length, 64, 1)
    else:
        batches, side, length, vocabulary = (1, 64), 224, 128, 30522
        vision, text = resnet(64, [3, 4, 6, 3]), Bert(vocabulary, length, 384, 6)
    images = [torch.randn(n, 3, side, side) for n in batches]
    sentences = [torch.randint(vocabulary, (n, length)) for n in batches]
    for suffix, dtype in ("", torch.float32), ("_f16", torch.float16):
        model_case(clock, "resnet50" + suffix, vision, images, dtype)
        model_case(clock, "minilm" + suffix, text, sentences, dtype)


def kernels(clock: Clock) -> None:
    """Has a counterpart in kernels.go, with the same names and sizes."""
    n, heads = (72, 1) if clock.device == "cpu" else (4096, 32)

    def uniform(*sizes: int) -> Tensor:
        return torch.rand(*sizes, device=clock.device) * 2 - 1

    def attention(depth: int) -> Callable[[], Tensor]:
        q, k, v = (uniform(1, heads, n, depth).half() for _ in range(3))
        return partial(functional.scaled_dot_product_attention, q, k, v)

    a, b, x, y = uniform(n, n), uniform(n, n), uniform(2 * n, 2 * n), uniform(2 * n, 2 * n)
    works: dict[str, Callable[[], Tensor]] = {
        "gemm f32": partial(torch.matmul, a, b),
        "gemm tf32": partial(torch.matmul, a, b),
        "gemm f16": partial(torch.matmul, a.half(), b.half()),
        "attention f16 64": attention(64),
        "attention f16 128": attention(128),
        "transpose": partial(y.copy_, x.T),
        "copy": partial(y.copy_, x),
    }
    for name, work in works.items():
        torch.backends.cuda.matmul.allow_tf32 = name == "gemm tf32"
        clock.compare(name, work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["kernels", "models"], help="models also writes cases to a folder of that name")
    parser.add_argument("--rehearse", action="store_true", help="use the CPU, and sizes that the emulator can afford")
    arguments = parser.parse_args()
    print("PyTorch", torch.__version__)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    clock = Clock("cpu", 0) if arguments.rehearse else Clock("cuda", 0.5)
    {"kernels": kernels, "models": models}[arguments.part](clock)


if __name__ == "__main__":
    main()
