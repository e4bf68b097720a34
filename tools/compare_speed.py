#!/usr/bin/env python3
"""Time one of reidd's networks beside OpenVINO and PyTorch, on the same graph, batch and threads.

Prints images a second, the best of several interleaved rounds. Needs torch and openvino.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import openvino as ov
import torch
from torch.nn import functional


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


def peers(report: dict[str, Any]) -> dict[str, Callable[[], object]]:
    twin, images = Twin(report["graph"]["nodes"]), torch.randn(report["batch"], 3, *report["size"])
    torch.set_num_threads(report["threads"])
    core, steps = ov.Core(), dict[str, Callable[[], object]]()
    converted = ov.convert_model(twin.eval(), example_input=images, input=list(images.shape))
    twin.train().to(memory_format=torch.channels_last)
    channels_last = images.contiguous(memory_format=torch.channels_last)

    def train(bf16: bool) -> None:
        twin.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            out = twin(channels_last)
        out.backward(torch.ones_like(out))

    # Without bf16 hardware OpenVINO falls back to f32, and PyTorch emulates bf16 far too slowly to be a fair peer.
    for precision in ["f32", "bf16"] if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else ["f32"]:
        settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": report["threads"]}
        request = core.compile_model(converted, "CPU", settings).create_infer_request()
        steps[f"inference: OpenVINO {precision}"] = partial(request.infer, images.numpy(), share_outputs=True)
        steps[f"training: PyTorch {precision}"] = partial(train, precision == "bf16")
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reidd")
    parser.add_argument("network", nargs="?", default="paper-trunk")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    command = [args.reidd, "bench", args.network, "--training", "--json", "--seconds", str(args.seconds)]
    steps, best = dict[str, Callable[[], object]](), dict[str, float]()
    for _ in range(args.rounds):
        report = json.loads(subprocess.check_output(command))
        steps = steps or peers(report)
        rates = {f"{kind}: reidd {report['kernels']}": report[kind] for kind in ("inference", "training")}
        rates |= {name: rate(step, report["batch"], args.seconds) for name, step in steps.items()}
        best = {name: max(value, best.get(name, 0.0)) for name, value in rates.items()}
    for name, value in sorted(best.items()):
        print(f"{name}: {value:.1f}")


if __name__ == "__main__":
    main()
