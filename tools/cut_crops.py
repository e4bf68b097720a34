#!/usr/bin/env python3
"""Cut the people that reidd finds out of photos, for `reidd train embedder --teacher`. Needs Pillow."""

import argparse
import json
import subprocess
from pathlib import Path

from PIL import Image, ImageOps

LEAST_SCORE = 0.45
LEAST_HEIGHT = 64
# Height over width. Squarer boxes are mostly groups, or heads and shoulders.
LEAST_SHAPE = 1.4
MOST_HEIGHT = 256
# Of the box's width and height, on each side. Training cuts into it at random.
MARGINS = (0.1, 0.04)


def is_usable(box: dict[str, float]) -> bool:
    return box["score"] >= LEAST_SCORE and box["h"] >= max(LEAST_HEIGHT, LEAST_SHAPE * box["w"])


def cut(photo: Image.Image, box: dict[str, float]) -> Image.Image:
    across, down = MARGINS[0] * box["w"], MARGINS[1] * box["h"]
    left, top = max(box["x"] - across, 0), max(box["y"] - down, 0)
    right, bottom = min(box["x"] + box["w"] + across, photo.width), min(box["y"] + box["h"] + down, photo.height)
    crop = photo.crop((left, top, right, bottom))
    crop.thumbnail((MOST_HEIGHT, MOST_HEIGHT))
    return crop


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reidd", type=Path, help="the binary")
    parser.add_argument("out", type=Path, help="a folder for the crops")
    parser.add_argument("photos", type=Path, nargs="+", help="photos, or folders of them")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    found = subprocess.run([arguments.reidd, "detect", *arguments.photos], stdout=subprocess.PIPE, check=True)
    count = 0
    for number, line in enumerate(found.stdout.splitlines()):
        result = json.loads(line)
        boxes = [box for box in result["boxes"] if is_usable(box)]
        if not boxes:
            continue
        photo = ImageOps.exif_transpose(Image.open(result["file"])).convert("RGB")
        for index, box in enumerate(boxes):
            cut(photo, box).save(arguments.out / f"{number:06}-{index}.jpg", quality=95)
        count += len(boxes)
    print(f"{count} crops in {arguments.out}")


if __name__ == "__main__":
    main()
