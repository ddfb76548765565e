"""The architectures that are exported from PyTorch."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertConfig, BertModel, DynamicCache, WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from builders.tracing import BATCH, SEQUENCE, Case, images, randomize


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


class UNet(nn.Module):
    """Three levels of 32, 64 and 128 channels. It goes up by interpolation, then by a transposed convolution."""

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(self.level(*pair) for pair in [(3, 32), (32, 64), (64, 128), (192, 64), (64, 32)])
        self.widen = nn.ConvTranspose2d(64, 32, 2, 2)
        self.classes = nn.Conv2d(32, 4, 1)

    @staticmethod
    def level(before: int, after: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in before, after:
            layers += nn.Conv2d(channels, after, 3, padding=1), nn.GroupNorm(8, after), nn.SiLU()
        return nn.Sequential(*layers)

    def forward(self, image: Tensor) -> Tensor:
        seen = [self.levels[0](image)]
        for level in self.levels[1], self.levels[2]:
            seen.append(level(functional.max_pool2d(seen[-1], 2)))
        doubled = functional.interpolate(seen[2], seen[1].shape[2:], mode="bilinear")
        half = self.levels[3](torch.cat([seen[1], doubled], 1))
        logits: Tensor = self.classes(self.levels[4](torch.cat([seen[0], self.widen(half)], 1)))
        return logits


def unet() -> Case:
    return Case(randomize(UNet()), {"image": BATCH}, {"logits": BATCH}, [(images(n, 128, 128),) for n in (1, 2)], 13)


class Tagger(nn.Module):
    """Two layers of 256 units in each direction."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(10000, 128)
        self.layers = nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True)
        self.tags = nn.Linear(512, 17)

    def forward(self, ids: Tensor) -> Tensor:
        states, _ = self.layers(self.words(ids))
        return functional.log_softmax(self.tags(states), -1)


def lstm_tagger() -> Case:
    data_sets = [(torch.randint(10000, shape),) for shape in [(1, 64), (3, 17)]]
    return Case(Tagger().eval(), {"ids": SEQUENCE}, {"log_probs": SEQUENCE}, data_sets, opset=13)


class Listener(nn.Module):
    """The encoder of whisper-tiny."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = WhisperEncoder(WhisperConfig.from_dict({}, attn_implementation="eager"))

    def forward(self, features: Tensor) -> Tensor:
        hidden: Tensor = self.encoder(features).last_hidden_state
        return hidden


def whisper_encoder() -> Case:
    data_sets = [(torch.randn(batch, 80, 3000),) for batch in (1, 2)]
    return Case(randomize(Listener()), {"input_features": BATCH}, {"last_hidden_state": BATCH}, data_sets, opset=13)


class Cached(nn.Module):
    """A language model that takes its keys and values, layer by layer, and returns them with the new ones."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache: Any = DynamicCache()
        for i in range(len(past) // 2):
            cache.update(past[2 * i], past[2 * i + 1], i)
            cache.layers[i].keys, cache.layers[i].values = past[2 * i : 2 * i + 2]  # with no empty concat before them
        results = [self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits]
        for layer in cache.layers:
            results += layer.keys, layer.values
        return tuple(results)


def decoder(model: Any, shared_heads: int, opset: int) -> Case:
    config = model.config
    names = [f"{i // 2}.{'value' if i % 2 else 'key'}" for i in range(2 * config.num_hidden_layers)]

    def step(batch: int, fresh: int, past: int) -> tuple[Tensor, ...]:
        size = batch, shared_heads, past, config.hidden_size // config.num_attention_heads
        ids, mask = torch.randint(config.vocab_size, (batch, fresh)), torch.ones(batch, past + fresh, dtype=torch.long)
        return ids, mask, torch.arange(past, past + fresh).repeat(batch, 1), *(torch.randn(size) for _ in names)

    inputs = {"input_ids": SEQUENCE, "attention_mask": BATCH | {1: "total"}, "position_ids": SEQUENCE}
    outputs = {"logits": SEQUENCE}
    for name in names:
        inputs["past_key_values." + name], outputs["present." + name] = BATCH | {2: "past"}, BATCH | {2: "total"}
    return Case(Cached(randomize(model)).eval(), inputs, outputs, [step(1, 1, 127), step(3, 5, 7)], opset)
