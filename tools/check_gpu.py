#!/usr/bin/env python3
"""Check a GPU against the CPU, and time both networks on it beside PyTorch.

PyTorch runs the same graphs in half precision, channels-last, with batch norm folded in and under CUDA graphs. Its
input is on the device already; reidd's figures include the upload, cropping and resizing. Needs torch with CUDA.
"""

import argparse
import json
import subprocess
import sys
from typing import Any

import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

from twin import Twin, rate

LEAST_COSINE = 0.999


def pytorch_rate(report: dict[str, Any], batch: int, device: str) -> float:
    twin = Twin(report["graph"]["nodes"]).eval()
    for name, layer in list(twin.layers.items()):
        twin.layers[name] = fuse_conv_bn_eval(*layer) if len(layer) == 2 else layer
    twin.to(device, torch.float16).to(memory_format=torch.channels_last)
    images = torch.randn(batch, 3, *report["size"], device=device).half().contiguous(memory_format=torch.channels_last)
    with torch.no_grad(), torch.cuda.device(device):
        for _ in range(3):
            twin(images)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            twin(images)

        def step() -> None:
            graph.replay()
            torch.cuda.synchronize()

        return rate(step, batch, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reidd")
    parser.add_argument("--device", default="cuda:0")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    lines = subprocess.check_output([args.reidd, "probe", "--device", args.device]).splitlines()
    reports = [json.loads(line) for line in lines]
    for report in reports:
        print("{network} on {device}: cosines {output_cosine:.5f}, gradients {gradient_cosine:.5f}".format(**report))
        for timing in report["images_a_second"]:
            peer = pytorch_rate(report, timing["batch"], args.device)
            ours = "batch {batch}: {one_caller:.0f} a second, {many_callers:.0f} from many threads".format(**timing)
            print(f"  {ours}; PyTorch {peer:.0f}; ratio {timing['one_caller'] / peer:.2f}")
    if any(report[key] < LEAST_COSINE for report in reports for key in ("output_cosine", "gradient_cosine")):
        sys.exit(f"a cosine is under {LEAST_COSINE}")


if __name__ == "__main__":
    main()
