"""The detector and the embedder as prune.py sees them: their graphs, and how wide their slim layers are."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from twin import LEAST_VARIANCE

PIXEL_ZERO, PIXEL_SPREAD, SCORE_PRIOR = 116, 58, -4
LEAST_SPREAD = 12
STREAMS_OF_B = {"point": [(1, 1)], "near": [(1, 1), (1, 3), (3, 1)], "far": [(1, 1), *[(1, 3), (3, 1)] * 2]}
STREAMS_OF_B["pooled"] = [(1, 1)]

Window = tuple[int, int]
POINT, SQUARE = (1, 1), (3, 3)


class Layers(Protocol):
    """The arithmetic of the layers that have weights."""

    slim: bool

    def conv(
        self, name: str, x: Tensor, window: Window, stride: int = 1, residual: Tensor | None = None, relu: bool = True
    ) -> Tensor: ...

    def fuse(self, name: str, base: Tensor, streams: list[Tensor]) -> Tensor: ...


@dataclass
class Prunable:
    graph: Callable[[Layers, Tensor], Tensor]
    widths: dict[tuple[str, ...], int]
    """Values that are added together keep the same channels. The int8 kernels take filters 16 at a time."""
    joined: dict[tuple[str, ...], list[str]]
    """Layers that keep the channels of a concatenation of others."""
    probe: Callable[[Tensor], Tensor]
    """A random change in the output, large where the output matters."""
    crop: Callable[[Image.Image, random.Random], Tensor]
    crops: int


def block(layers: Layers, name: str, x: Tensor, stride: int) -> Tensor:
    shortcut = layers.conv(f"{name}.downsample.0", x, POINT, 2, relu=False) if stride == 2 else x
    return layers.conv(f"{name}.conv2", layers.conv(f"{name}.conv1", x, SQUARE, stride), SQUARE, 1, shortcut)


def halving_layer(layers: Layers, name: str, x: Tensor) -> Tensor:
    return block(layers, f"{name}.1", block(layers, f"{name}.0", x, 2), 1)


def stem(layers: Layers, images: Tensor) -> Tensor:
    x = layers.conv("conv1", images, (4, 4) if layers.slim else (7, 7), 2)
    x = block(layers, "layer1.0", functional.max_pool2d(x, 3, 2, 1), 1)
    return x if layers.slim else block(layers, "layer1.1", x, 1)


def chain(layers: Layers, name: str, x: Tensor, windows: list[Window]) -> Tensor:
    for index, window in enumerate(windows):
        x = layers.conv(f"{name}.{index}", x, window)
    return x


def detector(layers: Layers, images: Tensor) -> Tensor:
    """The graph of src/nn/detector.rs."""
    levels = [stem(layers, images)]
    for name in ("layer2", "layer3", "context"):
        levels.append(halving_layer(layers, name, levels[-1]))
    x = layers.conv("neck.32.0", levels[3], SQUARE)
    for name, lateral, depth in (("neck.16", levels[2], 1), ("neck.8", levels[1], 2)):
        x = layers.conv(f"{name}.lateral", lateral, POINT, 1, functional.interpolate(x, scale_factor=2))
        x = chain(layers, name, x, [SQUARE] * depth)
    return layers.conv("cells", x, POINT, relu=False)


def embedder(layers: Layers, images: Tensor) -> Tensor:
    """The graph of src/nn/mudeep/mod.rs."""

    def streams(block: str, x: Tensor, windows: dict[str, list[Window]]) -> list[Tensor]:
        inputs = {name: functional.avg_pool2d(x, 3, 1, 1) if name == "pooled" else x for name in windows}
        return [chain(layers, f"{block}.{name}", inputs[name], windows[name]) for name in windows]

    x = stem(layers, images)
    x = halving_layer(layers, "layer2", functional.instance_norm(x, eps=LEAST_VARIANCE) if layers.slim else x)
    windows = {"pooled": [POINT], "point": [POINT], "near": [POINT, SQUARE], "far": [POINT, SQUARE, SQUARE]}
    x = layers.fuse("multi_scale_a.fusion", x, [torch.cat(streams("multi_scale_a", x, windows), 1)])
    far = layers.conv("reduction.far.2", chain(layers, "reduction.far", x, [POINT, SQUARE]), SQUARE, 2)
    x = torch.cat([functional.max_pool2d(x, 3, 2, 1), halving_layer(layers, "layer3", x), far], 1)
    x = layers.fuse("saliency", x, streams("multi_scale_b", x, STREAMS_OF_B))
    x = layers.fuse("stripes", functional.avg_pool2d(x, (2, 4)), [functional.max_pool2d(x, (2, 4))])
    return layers.conv("feature", x, POINT, relu=False)


def probe_cells(cells: Tensor) -> Tensor:
    score = (cells[:, :1] + SCORE_PRIOR).sigmoid()
    return torch.randn_like(cells) * torch.cat([score, *[2 * score] * 4], 1)


def part_of_scene(photo: Image.Image, rng: random.Random) -> Tensor:
    side = min(photo.size) * rng.uniform(0.45, 1)
    x, y = (rng.uniform(0, length - side) for length in photo.size)
    part = photo.resize((224, 224), Image.Resampling.BILINEAR, (x, y, x + side, y + side))
    return (torch.from_numpy(np.array(part)).float() - PIXEL_ZERO) / PIXEL_SPREAD


def standardised_person(photo: Image.Image, _: random.Random) -> Tensor:
    crop = torch.from_numpy(np.array(photo.resize((64, 128), Image.Resampling.BILINEAR))).float()
    return (crop - crop.mean()) / (crop.var() + LEAST_SPREAD**2).sqrt()


DETECTOR_WIDTHS = {
    ("conv1", "layer1.0.conv2"): 32,
    ("layer1.0.conv1",): 32,
    ("layer2.0.conv1",): 64,
    ("layer2.0.downsample.0", "layer2.0.conv2", "layer2.1.conv2"): 64,
    ("layer2.1.conv1",): 48,
    ("layer3.0.conv1",): 128,
    ("layer3.0.downsample.0", "layer3.0.conv2", "layer3.1.conv2"): 128,
    ("layer3.1.conv1",): 112,
    ("context.0.conv1",): 96,
    ("context.0.downsample.0", "context.0.conv2", "context.1.conv2"): 96,
    ("context.1.conv1",): 96,
    ("neck.32.0", "neck.16.lateral", "neck.16.0", "neck.8.lateral"): 64,
    ("neck.8.0",): 32,
    ("neck.8.1",): 32,
    ("cells",): 5,
}
EMBEDDER_WIDTHS = {
    ("conv1", "layer1.0.conv2"): 48,
    ("layer1.0.conv1",): 48,
    ("layer2.0.conv1",): 80,
    ("layer2.1.conv1",): 64,
    ("layer3.0.conv1",): 160,
    ("layer3.0.downsample.0", "layer3.0.conv2", "layer3.1.conv2"): 192,
    ("layer3.1.conv1",): 128,
    ("reduction.far.0",): 32,
    ("reduction.far.1",): 32,
}
ENDS_OF_B = tuple(f"multi_scale_b.{name}.{len(windows) - 1}" for name, windows in STREAMS_OF_B.items())
EMBEDDER_JOINED = {(*ENDS_OF_B, "saliency", "stripes"): ["layer2.1.conv2", "layer3.1.conv2", "reduction.far.2"]}

DETECTOR = Prunable(detector, DETECTOR_WIDTHS, {}, probe_cells, part_of_scene, 200)
EMBEDDER = Prunable(embedder, EMBEDDER_WIDTHS, EMBEDDER_JOINED, torch.randn_like, standardised_person, 800)
