"""Exports the seven core models and two detectors, with data sets, in the layout of ONNX's tests.

The architectures are real and the weights are seeded noise, so nothing is downloaded. Data set 0 has the benchmark's
sizes. The expected outputs are PyTorch's own.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import timm
import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models import detection
from transformers import BertConfig, BertModel

type Axes = dict[str, dict[int, str]]
"""The names of the symbolic axes of each tensor, in the graph's order."""

BATCH = {0: "batch"}
SEQUENCE = {0: "batch", 1: "sequence"}
FIRST_DYNAMO_OPSET = 18


@dataclass
class Case:
    model: nn.Module
    inputs: Axes
    outputs: Axes
    # The last is traced, so none of its symbolic sizes may be 0 or 1.
    data_sets: Sequence[tuple[Tensor, ...]]
    opset: int
    fold_constants: bool = True


def randomize(model: nn.Module, sample: Tensor | None = None, gain: float = 1.0) -> nn.Module:
    """Draws parameters that keep activations near 1, and measures the statistics of batch norms on the sample."""
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if name == "bias" and isinstance(module, nn.BatchNorm2d):
                parameter.normal_(0.5, 0.3)  # centred on 0, a deep network would amplify its rounding errors
            elif name == "bias":
                parameter.normal_(0, 0.1)
            elif name == "weight" and parameter.ndim == 1:
                parameter.uniform_(0.6, 1.2)
            elif name == "weight" and not isinstance(module, nn.Embedding):
                parameter.normal_(0, gain * parameter[0].numel() ** -0.5)
            else:
                parameter.normal_(0, 0.5)
    model.eval()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        model(sample)
    return model.eval()


def images(batch: int, height: int, width: int) -> Tensor:
    """Returns noise at several scales. White noise alone would pool to the same features for every image."""
    total = torch.zeros(batch, 3, height, width)
    for cell in 1, 4, 16, 64:
        coarse = torch.randn(batch, 3, height // cell + 1, width // cell + 1)
        noise = coarse.repeat_interleave(cell, 2).repeat_interleave(cell, 3)[..., :height, :width]
        total += torch.empty(batch, 3, 1, 1).uniform_(0.2, 0.8) * noise
    return total


def classifier(model: nn.Module, opset: int, any_size: bool, fold_constants: bool = True) -> Case:
    sample = images(8, 224, 224)
    randomize(model, sample)
    # Most of a random network's result is the same for every image. Without that part, a wrong result shows.
    head = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    head.bias.sub_(model(sample).mean(0))
    shapes = [(1, 224, 224), (4, 160, 160), (3, 97, 131)] if any_size else [(n, 224, 224) for n in (1, 4, 3)]
    axes = BATCH | {2: "height", 3: "width"} if any_size else BATCH
    data_sets = [(images(*shape),) for shape in shapes]
    return Case(model, {"image": axes}, {"logits": BATCH}, data_sets, opset, fold_constants)


def mlp() -> Case:
    model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10))
    data_sets = [(torch.randn(batch, 64),) for batch in (1, 256, 7)]
    return Case(randomize(model, gain=1.4), {"x": BATCH}, {"logits": BATCH}, data_sets, opset=13)


class AlphaZero(nn.Module):
    """Eight residual blocks of 64 channels over a board of 8 by 8, with heads for the policy and the value."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = self.layer(17, 64, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(self.layer(64, 64, 3), nn.ReLU(), self.layer(64, 64, 3)) for _ in range(8)
        )
        self.policy = nn.Sequential(self.layer(64, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(128, 65))
        self.value = nn.Sequential(
            self.layer(64, 1, 1), nn.ReLU(), nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1), nn.Tanh()
        )

    @staticmethod
    def layer(inputs: int, outputs: int, kernel: int) -> nn.Module:
        conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))

    def forward(self, board: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(board).relu()
        for block in self.blocks:
            x = (x + block(x)).relu()
        return self.policy(x), self.value(x)


def alphazero() -> Case:
    def boards(batch: int) -> Tensor:
        return (torch.rand(batch, 17, 8, 8) < 0.3).float()

    model = randomize(AlphaZero(), boards(64))
    data_sets = [(boards(batch),) for batch in (1, 64, 7)]
    return Case(model, {"board": BATCH}, {"policy": BATCH, "value": BATCH}, data_sets, opset=17)


class MiniLM(nn.Module):
    """BERT with 6 layers of width 384."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
        self.bert = BertModel(BertConfig.from_dict(sizes, attn_implementation="eager"), add_pooling_layer=False)

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> Tensor:
        hidden: Tensor = self.bert(input_ids=ids, attention_mask=mask, token_type_ids=segments).last_hidden_state
        return hidden


def minilm() -> Case:
    def sentences(width: int, lengths: list[int]) -> tuple[Tensor, ...]:
        positions = torch.arange(width)
        mask = (positions < torch.tensor(lengths)[:, None]).long()
        return mask * torch.randint(1, 30000, mask.shape), mask, mask * (positions >= width // 2)

    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], SEQUENCE)
    shapes = [(128, [117]), (64, [64, 9, 33, 50, 21, 64, 2, 47]), (11, [11]), (37, [37, 5, 20])]
    data_sets = [sentences(*shape) for shape in shapes]
    return Case(randomize(MiniLM()), inputs, {"last_hidden_state": SEQUENCE}, data_sets, opset=17)


class Detector(nn.Module):
    """One of torchvision's, for one image, with its own resizing and suppression."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.model([image])[0]
        return found["boxes"], found["scores"], found["labels"]


def detector(model: nn.Module) -> Case:
    sample = images(4, 320, 320).sigmoid()
    randomize(model, sample)
    outputs = {name: {0: "found"} for name in ("boxes", "scores", "labels")}
    return Case(Detector(model).eval(), {"image": {}}, outputs, [(sample[0],)], opset=17)


CASES: dict[str, Callable[[], Case]] = {
    "mlp": mlp,
    "alphazero": alphazero,
    "resnet18": lambda: classifier(models.resnet18(), opset=13, any_size=True),
    "resnet50": lambda: classifier(models.resnet50(), opset=17, any_size=False, fold_constants=False),
    "mobilenetv2": lambda: classifier(models.mobilenet_v2(), opset=11, any_size=True),
    "minilm": minilm,
    "vit_tiny": lambda: classifier(timm.create_model("vit_tiny_patch16_224"), opset=18, any_size=False),
    "ssdlite": lambda: detector(detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)),
    "fasterrcnn": lambda: detector(detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None)),
}


def write(case: Case, folder: Path) -> None:
    dynamo = case.opset >= FIRST_DYNAMO_OPSET
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            case.model,
            case.data_sets[-1],
            folder / "model.onnx",
            input_names=list(case.inputs),
            output_names=list(case.outputs),
            opset_version=case.opset,
            dynamo=dynamo,
            dynamic_shapes=tuple(case.inputs.values()) if dynamo else None,
            dynamic_axes=None if dynamo else {**case.inputs, **case.outputs},
            do_constant_folding=case.fold_constants,
            verbose=False,
        )
    for n, inputs in enumerate(case.data_sets):
        results = case.model(*inputs)
        outputs = results if isinstance(results, tuple) else (results,)
        data_set = folder / f"test_data_set_{n}"
        data_set.mkdir()
        for role, names, tensors in ("input", case.inputs, inputs), ("output", case.outputs, outputs):
            for k, (name, tensor) in enumerate(zip(names, tensors, strict=True)):
                onnx.save_tensor(onnx.numpy_helper.from_array(tensor.numpy(), name), data_set / f"{role}_{k}.pb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dest", type=Path, help="the folder for the cases; those already in it are kept")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    arguments.dest.mkdir(parents=True, exist_ok=True)
    for name in arguments.cases:
        target = arguments.dest / name
        if not target.exists():
            torch.manual_seed(0)
            with torch.no_grad(), tempfile.TemporaryDirectory(dir=arguments.dest) as scratch:
                whole = Path(scratch, name)
                whole.mkdir()
                write(CASES[name](), whole)
                whole.rename(target)
        print(target, flush=True)


if __name__ == "__main__":
    main()
