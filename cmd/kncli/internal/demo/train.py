"""Trains the model of `kncli demo` on figures that it draws, and writes figures.onnx beside this file.

Usage: python train.py    (needs torch and onnx; takes about a minute on one core)
"""

import math
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

SIDE = 24
FIGURES = ("circle", "square", "triangle", "cross")  # demo.go lists them in the same order
STEPS, BATCH = 900, 64


def uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def polygon(x: Tensor, y: Tensor, radius: Tensor, corners: int) -> Tensor:
    """Returns about how far each point lies from the outline of a regular polygon."""
    normals = [2 * math.pi * k / corners for k in range(corners)]
    reach = torch.stack([x * math.cos(angle) + y * math.sin(angle) for angle in normals]).amax(0)
    return (reach - radius * math.cos(math.pi / corners)).abs()


def draw(count: int) -> tuple[Tensor, Tensor]:
    """Returns noisy images of outlines at any place, size, angle and pen width, and their labels."""
    axis = torch.arange(SIDE) - (SIDE - 1) / 2
    across, down = axis[None, None, :] - uniform(count, -2.5, 2.5), axis[None, :, None] - uniform(count, -2.5, 2.5)
    angle, radius = uniform(count, 0, 2 * math.pi), uniform(count, 5.5, 10.5)
    x, y = across * angle.cos() + down * angle.sin(), down * angle.cos() - across * angle.sin()
    distances = {
        "circle": (torch.hypot(x, y) - radius).abs(),
        "square": polygon(x, y, radius, 4),
        "triangle": polygon(x, y, radius, 3),
        "cross": torch.maximum(torch.minimum(x.abs(), y.abs()), torch.maximum(x.abs(), y.abs()) - radius),
    }
    labels = torch.randint(len(FIGURES), (count,))
    distance = torch.stack([distances[figure] for figure in FIGURES])[labels, torch.arange(count)]
    ink = (uniform(count, 0.9, 1.6) - distance).clamp(0, 1)
    return (ink + uniform(count, 0, 0.15) * torch.randn_like(ink)).clamp(0, 1)[:, None], labels


def conv_norm(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs))


class Network(nn.Module):
    """A stem, one residual block and a pooled head."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv_norm(1, 16), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(conv_norm(16, 16), nn.SiLU(), conv_norm(16, 16))
        self.head = nn.Sequential(
            conv_norm(16, 32, stride=2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(FIGURES))
        )

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image)
        logits: Tensor = self.head((x + self.block(x)).relu())
        return logits


def train(network: Network) -> None:
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.02, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        images, labels = draw(BATCH)
        loss = nn.functional.cross_entropy(network(images), labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.4f}")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network = Network()
    train(network)
    model = nn.Sequential(network, nn.Softmax(-1)).eval()
    images, labels = draw(2000)
    with torch.no_grad():
        print(f"right on {(model(images).argmax(-1) == labels).sum()} of {len(labels)} new figures")
    # Without constant folding the batch norms stay in the file, for kn to fuse.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (images[:2],),
            Path(__file__).with_name("figures.onnx"),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )


if __name__ == "__main__":
    main()
