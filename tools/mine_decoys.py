#!/usr/bin/env python3
"""Add to YOLO labels the boxes where a detector sees people who are not there, so that training dwells on them.

Each folder holds images/ and labels/. The boxes get class 99, and replace those of an earlier run. Needs pillow.
"""

import argparse
import json
import subprocess
from pathlib import Path

from PIL import Image, ImageOps

DECOY, PEOPLE = "99", {"0", "-1"}
LEAST_SCORE, MOST_OVERLAP = 0.25, 0.1

Box = tuple[float, ...]


def edges(numbers: list[float]) -> Box:
    """Of a YOLO box or polygon."""
    if len(numbers) > 4:
        return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    x, y, w, h = numbers
    return x - w / 2, y - h / 2, x + w / 2, y + h / 2


def overlap(a: Box, b: Box) -> bool:
    width, height = (max(min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]), 0) for axis in (0, 1))
    return width * height > MOST_OVERLAP * min((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))


def mine(photo: Path, found: list[dict[str, float]], file: Path) -> int:
    lines = [line.split() for line in file.read_text().splitlines()] if file.exists() else []
    lines = [line for line in lines if line and line[0] != DECOY]
    people = [edges([float(number) for number in line[1:]]) for line in lines if line[0] in PEOPLE]
    width, height = ImageOps.exif_transpose(Image.open(photo)).size
    boxes = [
        [(box["x"] + box["w"] / 2) / width, (box["y"] + box["h"] / 2) / height, box["w"] / width, box["h"] / height]
        for box in found
        if box["score"] >= LEAST_SCORE
    ]
    decoys = [box for box in boxes if not any(overlap(edges(box), person) for person in people)]
    lines += [[DECOY, *(f"{number:.5f}" for number in box)] for box in decoys]
    file.write_text("".join(" ".join(line) + "\n" for line in lines))
    return len(decoys)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reidd")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--weights", help="the detector, if not the built-in one")
    args = parser.parse_args()
    for folder in args.folders:
        command = [args.reidd, "detect", folder / "images", *(["--weights", args.weights] if args.weights else [])]
        count = 0
        for result in map(json.loads, subprocess.check_output(command).splitlines()):
            photo = Path(result["file"])
            labels = (folder / "labels" / photo.relative_to(folder / "images")).with_suffix(".txt")
            count += mine(photo, result["boxes"], labels)
        print(f"{folder}: {count} decoys")


if __name__ == "__main__":
    main()
