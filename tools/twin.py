"""reidd's networks in PyTorch, and a way to time them."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

LEAST_VARIANCE = 0.01


class Twin(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The graph that `reidd bench --json` prints, in PyTorch."""

    def __init__(self, nodes: list[dict[str, Any]]) -> None:
        super().__init__()
        self.nodes, self.layers, self.alphas = nodes, torch.nn.ModuleDict(), torch.nn.ParameterDict()
        for index, node in enumerate(nodes):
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
                self.layers[str(index)] = torch.nn.Sequential(*layers)
            elif node["op"] == "fuse":
                self.alphas[str(index)] = torch.nn.Parameter(torch.rand(len(node["streams"]), node["channels"], 1, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        values = [images]
        for index, node in enumerate(self.nodes[1:], 1):
            match node["op"]:
                case "conv":
                    out = self.layers[str(index)](values[node["input"]])
                    out = out if node["residual"] is None else out + values[node["residual"]]
                    out = out.relu_() if node["relu"] else out
                case "pool":
                    pool = functional.max_pool2d if node["reduce"] == "max" else functional.avg_pool2d
                    out = pool(values[node["input"]], *(node["window"][key] for key in ("size", "stride", "padding")))
                case "instancenorm":
                    out = functional.instance_norm(values[node["input"]], eps=LEAST_VARIANCE)
                case "fuse":
                    alphas = self.alphas[str(index)].to(values[node["streams"][0]].dtype)
                    terms = [values[stream] * alphas[i] for i, stream in enumerate(node["streams"])]
                    terms += [] if node["base"] is None else [values[node["base"]]]
                    out = sum(terms[1:], terms[0])
                case "concat":
                    out = torch.cat([values[part] for part in node["parts"]], 1)
                case _:
                    out = functional.interpolate(values[node["input"]], values[node["like"]].shape[2:])
            values.append(out)
        return values[-1]


def rate(step: Callable[[], object], batch: int, seconds: int) -> float:
    start, images = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        step()
        images += batch
    return images / (time.perf_counter() - start)
