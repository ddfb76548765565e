"""Gives PyTorch models seeded weights, and exports them with PyTorch's own outputs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from builders.data_sets import save_data_set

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


def symbolic_sizes(case: Case) -> tuple[object, ...]:
    """Returns the axes as dynamo wants them, with those of a model's variadic inputs in a tuple of their own."""
    axes, code = tuple(case.inputs.values()), type(case.model).forward.__code__
    named = code.co_argcount - 1
    return axes if len(axes) == named else (*axes[:named], axes[named:])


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
            dynamic_shapes=symbolic_sizes(case) if dynamo else None,
            dynamic_axes=None if dynamo else {**case.inputs, **case.outputs},
            do_constant_folding=case.fold_constants,
            verbose=False,
        )
    for n, inputs in enumerate(case.data_sets):
        results = case.model(*inputs)
        outputs = results if isinstance(results, tuple) else (results,)
        pairs = (case.inputs, inputs), (case.outputs, outputs)
        arrays = [{name: t.numpy() for name, t in zip(*pair, strict=True)} for pair in pairs]
        save_data_set(folder, n, *arrays)
