"""How wide prune.py makes the layers of the detector and the embedder, and what it shows them."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

PIXEL_ZERO = 116
PIXEL_SPREAD = 58
LEAST_SPREAD = 12
SCORE_PRIOR = -4


@dataclass
class Prunable:
    widths: dict[tuple[str, ...], int]
    """Values that are added together keep the same channels. The int8 kernels take filters 16 at a time."""
    joined: dict[tuple[str, ...], list[str]]
    """Layers that keep the channels of a concatenation of others."""
    probe: Callable[[Tensor], Tensor]
    """A random change in the output, large where the output matters."""
    crop: Callable[[Image.Image, random.Random], Tensor]
    crops: int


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
    ("conv1", "layer1.0.conv2"): 48,
    ("layer1.0.conv1",): 48,
    ("layer2.0.conv1",): 96,
    ("layer2.0.downsample.0", "layer2.0.conv2", "layer2.1.conv2"): 96,
    ("layer2.1.conv1",): 80,
    ("layer3.0.conv1",): 176,
    ("layer3.0.downsample.0", "layer3.0.conv2", "layer3.1.conv2"): 192,
    ("layer3.1.conv1",): 176,
    ("context.0.conv1",): 272,
    ("context.0.downsample.0", "context.0.conv2", "context.1.conv2"): 272,
    ("context.1.conv1",): 208,
    ("neck.32.0", "neck.16.lateral", "neck.16.0", "neck.8.lateral"): 96,
    ("neck.8.0",): 64,
    ("neck.8.1",): 64,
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
ENDS_OF_B = ("multi_scale_b.point.0", "multi_scale_b.near.2", "multi_scale_b.far.4", "multi_scale_b.pooled.0")
EMBEDDER_JOINED: dict[tuple[str, ...], list[str]] = {
    (*ENDS_OF_B, "saliency", "stripes"): ["layer2.1.conv2", "layer3.1.conv2", "reduction.far.2"]
}

DETECTOR = Prunable(DETECTOR_WIDTHS, {}, probe_cells, part_of_scene, 200)
EMBEDDER = Prunable(EMBEDDER_WIDTHS, EMBEDDER_JOINED, torch.randn_like, standardised_person, 800)
