#!/usr/bin/env python3
"""Make crops for `reidd train attributes` by dyeing the upper clothes of others in known colours.

Most people in the data sets wear black, white or grey, and a head that has seen few bright clothes calls them black.
Writes the crops and attributes.csv to OUT. Needs numpy and pillow.
"""

import argparse
import colorsys
import random
from pathlib import Path

import numpy as np
from PIL import Image

# The ranges of hue in degrees, of saturation and of value.
DYES = {
    "black": ((0, 360), (0.0, 0.2), (0.05, 0.18)),
    "white": ((0, 360), (0.0, 0.06), (0.85, 1.0)),
    "red": ((-12, 8), (0.55, 0.95), (0.45, 0.95)),
    "yellow": ((45, 62), (0.5, 0.95), (0.7, 1.0)),
    "green": ((90, 160), (0.35, 0.9), (0.35, 0.8)),
    "blue": ((200, 235), (0.4, 0.9), (0.35, 0.9)),
    "purple": ((265, 300), (0.35, 0.8), (0.35, 0.8)),
    "brown": ((20, 35), (0.35, 0.7), (0.3, 0.55)),
}
COLOURS = [*DYES, "grey"]


def dye(crop: Image.Image, colour: str, rng: random.Random) -> Image.Image:
    """Colours a rounded box over the torso, keeping some of its light and shade."""
    pixels = np.asarray(crop.convert("RGB")) / 255
    down, across = np.meshgrid(np.linspace(0, 1, crop.height), np.linspace(0, 1, crop.width), indexing="ij")
    reach = ((down - rng.uniform(0.32, 0.37)) / rng.uniform(0.16, 0.21)) ** 4
    reach += ((across - 0.5) / rng.uniform(0.22, 0.36)) ** 4
    cover, light = np.clip(3 * (1.15 - reach), 0, 1)[..., None], pixels.mean(2, keepdims=True) + 0.1
    hue, saturation, value = (rng.uniform(*span) for span in DYES[colour])
    shade = (light / light[reach < 1].mean()) ** rng.uniform(0.1, 0.7)
    dyed = np.clip(shade * colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value), 0, 1)
    return Image.fromarray((255 * (cover * dyed + (1 - cover) * pixels)).round().astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("crops", type=Path, nargs="+", help="folders of crops")
    parser.add_argument("--count", type=int, default=3000)
    args = parser.parse_args()
    sets = [
        sorted(p for p in folder.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png", ".bmp"})
        for folder in args.crops
    ]
    for folder, crops in zip(args.crops, sets, strict=True):
        if not crops:
            parser.error(f"{folder} has no images")
    args.out.mkdir(parents=True, exist_ok=True)
    rng, lines = random.Random(0), [",".join(["key", *(f"upper_{colour}" for colour in COLOURS)])]
    for number in range(args.count):
        name, colour = f"{number:05}.jpg", rng.choice(list(DYES))
        dye(Image.open(rng.choice(rng.choice(sets))), colour, rng).save(args.out / name, quality=90)
        lines.append(",".join([name, *(str(int(other == colour)) for other in COLOURS)]))
    (args.out / "attributes.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
