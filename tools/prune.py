#!/usr/bin/env python3
"""Narrow a full-width detector or embedder to a slim one, as a start for `reidd train --start`.

Keeps the channels from which the rest are best predicted, weighted by their effect on the output. Then refits each
layer in turn by least squares, so that it gives the wide layer's values from the narrow layers before it.
Needs torch, safetensors and pillow.
"""

import argparse
import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from prunable import DETECTOR, EMBEDDER, Prunable
from twin import Node, run_graph

BATCH = 8
FITTED_PIXELS = 40_000
EPSILON = 1e-5
RIDGE = 3e-3
WEIGHT_SIZE = 0.03


def read_graph(reidd: Path, weights: Path, *options: str) -> list[Node]:
    printed = subprocess.run([reidd, "graph", weights, *options], check=True, stdout=subprocess.PIPE).stdout
    return list(json.loads(printed)["nodes"])


def convolve(node: Node, x: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    window = node["window"]
    filters = matrix.reshape(*window["size"], x.shape[1], -1).permute(3, 2, 0, 1)
    return functional.conv2d(x, filters, bias, window["stride"], window["padding"])


def pixels(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(0, 2)


def draw_pixels(effects: Tensor, count: int) -> Tensor:
    return torch.multinomial(effects + 0.3 * effects.mean(), count, True)


class Wide:
    """Runs the weights as they are, and keeps each convolution's sums and output."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.weights, self.values = weights, dict[str, tuple[Tensor, Tensor]]()

    def conv(self, node: Node, x: Tensor, residual: Tensor | None) -> Tensor:
        name = node["name"]
        matrix, gain, bias = self.weights[name][:-2], self.weights[name][-2], self.weights[name][-1]
        if (statistics := self.weights.get(f"{name}.statistics")) is not None:
            gain = gain / (statistics[1] + EPSILON).sqrt()
            bias = bias - statistics[0] * gain
        sums = convolve(node, x, matrix * gain, bias) + (0 if residual is None else residual)
        self.values[name] = sums.requires_grad_(), sums.relu() if node["relu"] else sums
        return self.values[name][1]

    def fusion_weights(self, node: Node) -> Tensor:
        return self.weights[node["name"]]


@dataclass
class Observed:
    """One wide layer, on every crop."""

    sums: list[Tensor]
    pixel_effects: list[Tensor]
    covariance: Tensor
    effect: Tensor


def observe(network: Prunable, nodes: list[Node], weights: dict[str, Tensor], images: Tensor) -> dict[str, Observed]:
    seen, wide = dict[str, Observed](), Wide(weights)
    for batch in images.split(BATCH):
        output = run_graph(nodes, batch, wide.conv, wide.fusion_weights)
        slopes = torch.autograd.grad(output, [out for _, out in wide.values.values()], network.probe(output.detach()))
        for (name, (sums, out)), slope in zip(wide.values.items(), slopes, strict=True):
            layer = seen.setdefault(name, Observed([], [], torch.zeros(()), torch.zeros(())))
            effects = pixels(slope).norm(dim=1)
            chosen = draw_pixels(effects, FITTED_PIXELS * len(batch) // len(images) + 2)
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
    for _ in range(min(count, left.shape[1])):
        variance = left.diagonal(dim1=1, dim2=2) + 1e-6
        gain = ((left * (effect @ left)).sum(1) / variance).sum(0)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        left = left - left[:, :, best, None] * left[:, None, best] / variance[:, best, None, None]
    return sorted(chosen)


def kept_channels(network: Prunable, seen: dict[str, Observed]) -> dict[str, list[int]]:
    kept = {name: list(range(len(layer.effect))) for name, layer in seen.items()}
    for names, width in network.widths.items():
        kept |= dict.fromkeys(names, choose_channels([seen[name] for name in names], width))
    for names, parts in network.joined.items():
        starts = [sum(len(seen[part].effect) for part in parts[:index]) for index in range(len(parts))]
        channels = [start + channel for start, part in zip(starts, parts, strict=True) for channel in kept[part]]
        kept |= dict.fromkeys(names, channels)
    return kept


def patches(node: Node, x: Tensor, at: Tensor) -> Tensor:
    """The windows of the output pixels numbered `at`, each in the order of a layer's weights."""
    size, stride, (rows, columns) = (node["window"][key] for key in ("size", "stride", "padding"))
    padded = functional.pad(x, [columns, columns, rows, rows]).permute(0, 2, 3, 1)
    windows = padded.unfold(1, size[0], stride[0]).unfold(2, size[1], stride[1]).permute(0, 1, 2, 4, 5, 3)
    return windows[torch.unravel_index(at, windows.shape[:3])].flatten(1)


class Slim:
    """Fits each layer as it is run, and collects the weights in `fitted`."""

    def __init__(self, network: Prunable, wide: dict[str, Tensor], seen: dict[str, Observed]) -> None:
        self.wide = wide
        self.seen = seen
        self.fitted = dict[str, Tensor]()
        self.kept = kept_channels(network, self.seen)

    def conv(self, node: Node, x: Tensor, residual: Tensor | None) -> Tensor:
        saved = node["name"]
        name = saved.replace("slim_layer1", "layer1.0")
        wanted = torch.cat([sums[:, self.kept[name]] for sums in self.seen[name].sums]).float()
        at = draw_pixels(torch.cat(self.seen[name].pixel_effects), FITTED_PIXELS)
        inputs = patches(node, x, at)
        targets = pixels(wanted if residual is None else wanted - residual)[at]
        centred = inputs - inputs.mean(0)
        gram = (centred.T @ centred).double()
        gram += RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
        matrix = torch.linalg.solve(gram, (centred.T @ targets).double()).float()
        bias = targets.mean(0) - inputs.mean(0) @ matrix
        explained = 1 - (inputs @ matrix + bias - targets).var(0).sum() / targets.var(0).sum()
        print(f"{name}: {len(bias)} filters explain {explained:.0%}")

        sums = convolve(node, x, matrix, bias)
        if f"{name}.statistics" in self.wide:
            # Batch norm makes the weights' size free, and one learning rate needs them all alike.
            resize, (variance, mean) = WEIGHT_SIZE / matrix.square().mean(0).sqrt(), torch.var_mean(sums, (0, 2, 3))
            self.fitted[saved] = torch.cat([matrix * resize, variance.sqrt()[None], mean[None]])
            self.fitted[f"{saved}.statistics"] = torch.stack([(mean - bias) * resize, variance * resize**2])
        else:
            self.fitted[saved] = torch.cat([matrix, torch.ones_like(bias)[None], bias[None]])
        sums = sums if residual is None else sums + residual
        return sums.relu() if node["relu"] else sums

    def fusion_weights(self, node: Node) -> Tensor:
        name = node["name"]
        self.fitted[name] = self.wide[name][:, self.kept.get(name, slice(None))]
        return self.fitted[name]


def default_reidd() -> Path:
    built = Path(__file__).resolve().parent.parent / "target/release/reidd"
    return built if built.exists() else Path("reidd")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wide", type=Path, help="weights from `reidd train detector` or `reidd train embedder`")
    parser.add_argument("out", type=Path)
    parser.add_argument("photos", type=Path, nargs="+", help="folders of training photos, drawn from in turn")
    parser.add_argument("--reidd", type=Path, default=default_reidd(), help="the binary, which prints the graphs")
    args = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)
    weights = {name: tensor.float() for name, tensor in load_file(args.wide).items()}
    network = DETECTOR if "cells" in weights else EMBEDDER
    sets = [
        sorted(p for p in d.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png", ".bmp"}) for d in args.photos
    ]
    photos = (Image.open(rng.choice(sets[index % len(sets)])) for index in range(network.crops))
    crops = [network.crop(ImageOps.exif_transpose(photo).convert("RGB"), rng) for photo in photos]
    images = torch.stack(crops).permute(0, 3, 1, 2)
    slim = Slim(network, weights, observe(network, read_graph(args.reidd, args.wide), weights, images))
    run_graph(read_graph(args.reidd, args.wide, "--pruned"), images, slim.conv, slim.fusion_weights)
    save_file(slim.fitted, args.out)


if __name__ == "__main__":
    main()
