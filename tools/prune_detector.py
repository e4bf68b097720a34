#!/usr/bin/env python3
"""Narrow a full-width detector to a slim one, as a start for `reidd train detector --start`.

Keeps the channels from which the rest are best predicted, weighted by their effect on the output. Then refits each
layer in turn by least squares, so that it gives the wide layer's values from the narrow layers before it.
Needs torch, safetensors and pillow.
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

# Values that are added together keep the same channels. The int8 kernels take filters 16 at a time.
WIDTHS = {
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
SLIM_FIRST_WINDOW = 4
CROP, BATCH, PIXELS_OF_EACH_CROP = 224, 8, 200
PIXEL_ZERO, PIXEL_SPREAD, SCORE_PRIOR, EPSILON = 116, 58, -4, 1e-5
RIDGE, WEIGHT_SIZE = 3e-3, 0.03

Convolve = Callable[[str, Tensor, int, Tensor | None], Tensor]


def network(conv: Convolve, images: Tensor, slim: bool) -> Tensor:
    """The graph of src/nn/detector.rs. `conv` takes a name, an input, a stride and a residual."""

    def block(name: str, x: Tensor, stride: int) -> Tensor:
        shortcut = conv(f"{name}.downsample.0", x, 2, None) if stride == 2 else x
        return conv(f"{name}.conv2", conv(f"{name}.conv1", x, stride, None), 1, shortcut)

    x = block("layer1.0", functional.max_pool2d(conv("conv1", images, 2, None), 3, 2, 1), 1)
    levels = [x if slim else block("layer1.1", x, 1)]
    for name in ("layer2", "layer3", "context"):
        levels.append(block(f"{name}.1", block(f"{name}.0", levels[-1], 2), 1))
    x = conv("neck.32.0", levels[3], 1, None)
    for name, lateral in (("neck.16", levels[2]), ("neck.8", levels[1])):
        x = conv(f"{name}.lateral", lateral, 1, functional.interpolate(x, scale_factor=2))
        x = conv(f"{name}.0", x, 1, None)
    return conv("cells", conv("neck.8.1", x, 1, None), 1, None)


def activate(name: str, x: Tensor) -> Tensor:
    return x if name == "cells" or "downsample" in name else x.relu()


def convolve(x: Tensor, matrix: Tensor, bias: Tensor, stride: int) -> Tensor:
    side = round((len(matrix) / x.shape[1]) ** 0.5)
    filters = matrix.reshape(side, side, x.shape[1], -1).permute(3, 2, 0, 1)
    return functional.conv2d(x, filters, bias, stride, (side - 1) // 2)


def pixels(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(0, 2)


@dataclass
class Observed:
    """One wide layer, on every crop."""

    sums: list[Tensor]
    pixel_effects: list[Tensor]
    covariance: Tensor
    effect: Tensor


def observe(weights: dict[str, Tensor], images: Tensor) -> dict[str, Observed]:
    seen: dict[str, Observed] = {}
    values: dict[str, tuple[Tensor, Tensor]] = {}

    def conv(name: str, x: Tensor, stride: int, residual: Tensor | None) -> Tensor:
        matrix, gain, bias = weights[name][:-2], weights[name][-2], weights[name][-1]
        if (statistics := weights.get(f"{name}.statistics")) is not None:
            gain = gain / (statistics[1] + EPSILON).sqrt()
            bias = bias - statistics[0] * gain
        sums = convolve(x, matrix * gain, bias, stride) + (0 if residual is None else residual)
        values[name] = sums, activate(name, sums if name != "conv1" else sums.requires_grad_())
        return values[name][1]

    for batch in images.split(BATCH):
        cells = network(conv, batch, slim=False)
        score = (cells[:, :1].detach() + SCORE_PRIOR).sigmoid()
        probe = torch.randn_like(cells) * torch.cat([score, *[2 * score] * 4], 1)
        slopes = torch.autograd.grad(cells, [out for _, out in values.values()], probe)
        for (name, (sums, out)), slope in zip(values.items(), slopes, strict=True):
            layer = seen.setdefault(name, Observed([], [], torch.zeros(()), torch.zeros(())))
            effects = pixels(slope).norm(dim=1)
            chosen = torch.multinomial(effects + 0.3 * effects.mean(), PIXELS_OF_EACH_CROP * len(batch), True)
            layer.sums.append(sums.detach().half())
            layer.pixel_effects.append(effects)
            layer.covariance = layer.covariance + pixels(out.detach())[chosen].T.cov()
            layer.effect = layer.effect + pixels(slope).T @ pixels(slope)
    return seen


def choose_channels(layers: list[Observed], count: int) -> list[int]:
    """Each time, the channel that explains most of what the chosen ones leave unexplained."""
    left = torch.stack([layer.covariance.double() for layer in layers])
    effect = torch.stack([layer.effect.double() for layer in layers])
    chosen: list[int] = []
    for _ in range(count):
        variance = left.diagonal(dim1=1, dim2=2) + 1e-6
        gain = ((left * (effect @ left)).sum(1) / variance).sum(0)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        left = left - left[:, :, best, None] * left[:, None, best] / variance[:, best, None, None]
    return sorted(chosen)


def patches(x: Tensor, side: int, stride: int, at: Tensor) -> Tensor:
    """The windows of the output pixels numbered `at`, each in the order of a layer's weights."""
    padded = functional.pad(x, [(side - 1) // 2] * 4).permute(0, 2, 3, 1)
    windows = padded.unfold(1, side, stride).unfold(2, side, stride).permute(0, 1, 2, 4, 5, 3)
    return windows[torch.unravel_index(at, windows.shape[:3])].flatten(1)


def narrow(weights: dict[str, Tensor], images: Tensor) -> dict[str, Tensor]:
    seen, slim = observe(weights, images), {}
    kept: dict[str, list[int]] = {}
    for names, width in WIDTHS.items():
        kept |= dict.fromkeys(names, choose_channels([seen[name] for name in names], width))

    def conv(name: str, x: Tensor, stride: int, residual: Tensor | None) -> Tensor:
        is_point = name == "cells" or name.endswith(("lateral", "downsample.0"))
        side = SLIM_FIRST_WINDOW if name == "conv1" else 1 if is_point else 3
        wanted = torch.cat([sums[:, kept[name]] for sums in seen[name].sums]).float()
        effects = torch.cat(seen[name].pixel_effects)
        at = torch.multinomial(effects + 0.3 * effects.mean(), PIXELS_OF_EACH_CROP * len(images), True)
        inputs = patches(x, side, stride, at)
        targets = pixels(wanted if residual is None else wanted - residual)[at]
        centred = inputs - inputs.mean(0)
        gram = (centred.T @ centred).double()
        gram += RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
        matrix = torch.linalg.solve(gram, (centred.T @ targets).double()).float()
        bias = targets.mean(0) - inputs.mean(0) @ matrix
        explained = 1 - (inputs @ matrix + bias - targets).var(0).sum() / targets.var(0).sum()
        print(f"{name}: {len(bias)} filters explain {explained:.0%}")

        sums = convolve(x, matrix, bias, stride)
        if name == "cells":
            slim[name] = torch.cat([matrix, torch.ones_like(bias)[None], bias[None]])
        else:
            # Batch norm makes the weights' size free, and one learning rate needs them all alike.
            resize, (variance, mean) = WEIGHT_SIZE / matrix.square().mean(0).sqrt(), torch.var_mean(sums, (0, 2, 3))
            saved = name.replace("layer1.0", "slim_layer1")
            slim[saved] = torch.cat([matrix * resize, variance.sqrt()[None], mean[None]])
            slim[f"{saved}.statistics"] = torch.stack([(mean - bias) * resize, variance * resize**2])
        return activate(name, sums if residual is None else sums + residual)

    network(conv, images, slim=True)
    return slim


def crop(photo: Path, rng: random.Random) -> Tensor:
    image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
    side = min(image.size) * rng.uniform(0.45, 1)
    x, y = (rng.uniform(0, length - side) for length in image.size)
    image = image.resize((CROP, CROP), Image.Resampling.BILINEAR, (x, y, x + side, y + side))
    return (torch.from_numpy(np.array(image)).float() - PIXEL_ZERO) / PIXEL_SPREAD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wide", type=Path, help="weights from `reidd train detector`")
    parser.add_argument("out", type=Path)
    parser.add_argument("photos", type=Path, nargs="+", help="folders of training photos, drawn from in turn")
    parser.add_argument("--crops", type=int, default=200)
    args = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)
    sets = [sorted(p for p in d.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"}) for d in args.photos]
    images = torch.stack([crop(rng.choice(sets[index % len(sets)]), rng) for index in range(args.crops)])
    weights = {name: tensor.float() for name, tensor in load_file(args.wide).items()}
    save_file(narrow(weights, images.permute(0, 3, 1, 2)), args.out)


if __name__ == "__main__":
    main()
