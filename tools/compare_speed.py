#!/usr/bin/env python3
"""Time one of reidd's networks beside OpenVINO and PyTorch, on the same graph, batch and threads.

Prints images a second, the best of several interleaved rounds. Needs torch and openvino.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import openvino as ov
import torch

from twin import Twin, rate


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
