"""Builds the models of docs/performance.md, with data sets, in the layout of ONNX's tests.

Most are real architectures with seeded noise for weights. Seven are trained, and come from npm. Data set 0 has the
benchmark's sizes.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
from builders import converted, networks, packed_decoder, trained
from builders.networks import classifier, decoder, detector
from builders.tracing import Case, write
from torchvision import models
from torchvision.models import detection
from transformers import AutoConfig, AutoModelForCausalLM


def language_model(kind: str, **sizes: int) -> torch.nn.Module:
    config = AutoConfig.for_model(kind, **sizes)
    model: torch.nn.Module = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    return model


LLAMA = {"vocab_size": 8000, "hidden_size": 512, "intermediate_size": 1376, "num_hidden_layers": 4}

EXPORTED: dict[str, Callable[[], Case]] = {
    "mlp": networks.mlp,
    "alphazero": networks.alphazero,
    "resnet18": lambda: classifier(models.resnet18(), opset=13, any_size=True),
    "resnet50": lambda: classifier(models.resnet50(), opset=17, any_size=False, fold_constants=False),
    "mobilenetv2": lambda: classifier(models.mobilenet_v2(), opset=11, any_size=True),
    "minilm": networks.minilm,
    "vit_tiny": lambda: classifier(timm.create_model("vit_tiny_patch16_224"), opset=18, any_size=False),
    "efficientnet_b0": lambda: classifier(models.efficientnet_b0(), opset=18, any_size=True),
    "convnext_nano": lambda: classifier(
        timm.create_model("convnext_nano", conv_mlp=False, global_pool="fastavg"), opset=20, any_size=False
    ),
    "unet": networks.unet,
    "lstm_tagger": networks.lstm_tagger,
    "gpt2": lambda: decoder(language_model("gpt2", n_layer=6), shared_heads=12, opset=17),
    "llama": lambda: decoder(language_model("llama", num_attention_heads=8, num_key_value_heads=2, **LLAMA), 2, 18),
    "whisper_encoder": networks.whisper_encoder,
    "resnext50": lambda: classifier(models.resnext50_32x4d(), opset=13, any_size=False),
    "regnet_y": lambda: classifier(models.regnet_y_400mf(), opset=13, any_size=False),
    "ssdlite": lambda: detector(detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)),
    "fasterrcnn": lambda: detector(detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None)),
}


def export(name: str, folder: Path) -> None:
    write(EXPORTED[name](), folder)


def convert(name: str, folder: Path) -> None:
    source, steps = converted.RECIPES[name]
    export(source, folder)
    converted.apply(steps, folder)


BUILDERS: dict[str, Callable[[Path], None]] = {
    name: partial(build, name)
    for names, build in (
        (EXPORTED, export),
        (converted.RECIPES, convert),
        (packed_decoder.DECODERS, packed_decoder.build),
        (trained.MODELS, trained.build),
    )
    for name in names
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dest", type=Path, help="the folder for the cases; those already in it are kept")
    parser.add_argument("--cases", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    arguments = parser.parse_args()
    arguments.dest.mkdir(parents=True, exist_ok=True)
    for name in arguments.cases:
        target = arguments.dest / name
        if not target.exists():
            torch.manual_seed(0)
            with torch.no_grad(), tempfile.TemporaryDirectory(dir=arguments.dest) as scratch:
                whole = Path(scratch, name)
                whole.mkdir()
                BUILDERS[name](whole)
                whole.rename(target)
        print(target, flush=True)


if __name__ == "__main__":
    main()
