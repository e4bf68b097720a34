#!/usr/bin/env python3
"""Time one of reidd's networks beside OpenVINO, ONNX Runtime and PyTorch, on the same graph, batch and threads.

Prints images a second, the best of several interleaved rounds. Needs torch, onnx, onnxruntime, openvino and nncf.
"""

import argparse
import io
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nncf
import onnxruntime
import openvino as ov
import torch

from twin import Twin, rate

Steps = dict[str, Callable[[], object]]

CORE = ov.Core()
HAS_BF16 = "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def inference(model: bytes, images: torch.Tensor, threads: int) -> Steps:
    """Each way that the two runtimes have of running an ONNX model on a batch."""
    options, batch = onnxruntime.SessionOptions(), images.numpy()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    steps: Steps = {"ONNX Runtime f32": partial(session.run, None, {session.get_inputs()[0].name: batch})}
    floats = CORE.read_model(model)
    modes = {
        "f32": floats,
        "int8": nncf.quantize(floats, nncf.Dataset([batch]), subset_size=1, fast_bias_correction=True),
    }
    for mode, graph in (modes | {"bf16": floats} if HAS_BF16 else modes).items():
        settings = {"INFERENCE_PRECISION_HINT": "bf16" if mode == "bf16" else "f32", "INFERENCE_NUM_THREADS": threads}
        request = CORE.compile_model(graph, "CPU", settings).create_infer_request()
        steps[f"OpenVINO {mode}"] = partial(request.infer, batch, share_inputs=True, share_outputs=True)
    return {f"inference: {name}": step for name, step in steps.items()}


def same_graph(report: dict[str, Any]) -> Steps:
    twin, images = Twin(report["graph"]["nodes"]), torch.randn(report["batch"], 3, *report["size"])
    torch.set_num_threads(report["threads"])
    torch.onnx.export(twin.eval(), (images,), exported := io.BytesIO(), dynamo=False)
    twin.train().to(memory_format=torch.channels_last)
    channels_last = images.contiguous(memory_format=torch.channels_last)

    def train(bf16: bool) -> None:
        twin.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            out = twin(channels_last)
        out.backward(torch.ones_like(out))

    # Without bf16 hardware PyTorch emulates it, far too slowly to be a fair peer.
    precisions = ["f32", "bf16"] if HAS_BF16 else ["f32"]
    training: Steps = {f"training: PyTorch {name}": partial(train, name == "bf16") for name in precisions}
    return inference(exported.getvalue(), images, report["threads"]) | training


def other_model(path: Path, report: dict[str, Any]) -> Steps:
    shape = onnxruntime.InferenceSession(path).get_inputs()[0].shape
    return inference(path.read_bytes(), torch.randn(report["batch"], *shape[1:]), report["threads"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reidd")
    parser.add_argument("network", nargs="?", default="paper-trunk")
    parser.add_argument("--against", type=Path, help="an ONNX model for the peers to run in place of the same graph")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    kinds = ["inference"] if args.against else ["inference", "training"]
    command = [args.reidd, "bench", args.network, "--json", "--seconds", str(args.seconds)]
    steps, best = Steps(), dict[str, float]()
    for _ in range(args.rounds):
        report = json.loads(subprocess.check_output(command if args.against else [*command, "--training"]))
        steps = steps or (other_model(args.against, report) if args.against else same_graph(report))
        rates = {f"{kind}: reidd {report['kernels']}": report[kind] for kind in kinds}
        rates |= {name: rate(step, report["batch"], args.seconds) for name, step in steps.items()}
        best = {name: max(value, best.get(name, 0.0)) for name, value in rates.items()}
    for name, value in sorted(best.items()):
        print(f"{name}: {value:.1f}")


if __name__ == "__main__":
    main()
