#!/usr/bin/env python3
"""Average weights files of one network, each of which was trained on from another of them.

Needs numpy and safetensors.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    files = [load_file(path) for path in args.weights]
    shapes = [{name: tensor.shape for name, tensor in file.items()} for file in files]
    for path, shape in zip(args.weights, shapes, strict=True):
        if shape != shapes[0]:
            parser.error(f"{path} has other layers than {args.weights[0]}")
    means = {name: np.mean([file[name] for file in files], 0, dtype=np.float32) for name in shapes[0]}
    save_file({name: mean.astype(files[0][name].dtype) for name, mean in means.items()}, args.out)


if __name__ == "__main__":
    main()
