"""reidd's networks in PyTorch, and a way to time them."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

INSTANCE_NORM_EPSILON = 0.01

Node = dict[str, Any]
"""One layer of a graph that reidd has printed."""


def run_graph(
    nodes: list[Node],
    images: Tensor,
    conv: Callable[[Node, Tensor, Tensor | None], Tensor],
    fusion_weights: Callable[[Node], Tensor],
) -> Tensor:
    """`conv` gives a convolution's output from its input and residual, and `fusion_weights` a row for each stream."""
    values = [images]
    for node in nodes[1:]:
        match node["op"]:
            case "conv":
                residual = None if node["residual"] is None else values[node["residual"]]
                out = conv(node, values[node["input"]], residual)
            case "pool":
                pool = functional.max_pool2d if node["reduce"] == "max" else functional.avg_pool2d
                out = pool(values[node["input"]], *(node["window"][key] for key in ("size", "stride", "padding")))
            case "instancenorm":
                out = functional.instance_norm(values[node["input"]], eps=INSTANCE_NORM_EPSILON)
            case "fuse":
                weights = fusion_weights(node).to(values[node["streams"][0]].dtype)
                terms = [values[stream] * weights[row, :, None, None] for row, stream in enumerate(node["streams"])]
                if node["base"] is not None:
                    terms.insert(0, values[node["base"]])
                out = sum(terms[1:], terms[0])
            case "concat":
                out = torch.cat([values[part] for part in node["parts"]], 1)
            case "upsample":
                out = functional.interpolate(values[node["input"]], values[node["like"]].shape[2:])
            case other:
                raise ValueError(f"the graph has an unknown layer, {other}")
        values.append(out)
    return values[-1]


def module_name(node: Node) -> str:
    """PyTorch allows no dots in one."""
    return str(node["name"]).replace(".", "/")


class Twin(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The graph that `reidd bench --json` prints, in PyTorch."""

    def __init__(self, nodes: list[Node]) -> None:
        super().__init__()
        self.nodes = nodes
        self.layers = torch.nn.ModuleDict()
        self.alphas = torch.nn.ParameterDict()
        for node in nodes:
            if node["op"] == "conv":
                window, channels, norm = node["window"], node["channels"], node["batch_norm"]
                sizes = (
                    nodes[node["input"]]["channels"],
                    channels,
                    window["size"],
                    window["stride"],
                    window["padding"],
                )
                layers = [torch.nn.Conv2d(*sizes, bias=not norm), *([torch.nn.BatchNorm2d(channels)] if norm else [])]
                self.layers[module_name(node)] = torch.nn.Sequential(*layers)
            elif node["op"] == "fuse":
                self.alphas[module_name(node)] = torch.nn.Parameter(torch.rand(len(node["streams"]), node["channels"]))

    def conv(self, node: Node, x: Tensor, residual: Tensor | None) -> Tensor:
        out = self.layers[module_name(node)](x)
        if residual is not None:
            out = out + residual
        return out.relu_() if node["relu"] else out

    def forward(self, images: Tensor) -> Tensor:
        return run_graph(self.nodes, images, self.conv, lambda node: self.alphas[module_name(node)])


def rate(step: Callable[[], object], batch: int, seconds: int) -> float:
    start, images = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        step()
        images += batch
    return images / (time.perf_counter() - start)
