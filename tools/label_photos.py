#!/usr/bin/env python3
"""Label photos for `reidd train detector` with the DETR teacher.

Writes OUT/images (links to the photos) and OUT/labels in YOLO form. Class 0 is a person; class -1 is
a box that the teacher doubts, which training counts neither way. Photos already labelled are skipped.
Needs torch, transformers and pillow.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import DetrForObjectDetection

TEACHER = "facebook/detr-resnet-50"
COCO_PERSON = 1
SURE, DOUBTFUL = 0.85, 0.4
MEAN, SPREAD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


def label(teacher: torch.nn.Module, photo: Path, megapixels: float) -> str:
    image = ImageOps.exif_transpose(Image.open(photo)).convert("RGB")
    scale = (megapixels * 1e6 / (image.width * image.height)) ** 0.5
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    pixels = torch.from_numpy((np.asarray(image) - MEAN) / SPREAD).float().permute(2, 0, 1)[None]
    found = teacher(pixel_values=pixels)
    scores = found.logits[0].softmax(-1)[:, COCO_PERSON].tolist()
    return "".join(
        f"{0 if score > SURE else -1} {x:.5f} {y:.5f} {w:.5f} {h:.5f}\n"
        for score, (x, y, w, h) in zip(scores, found.pred_boxes[0].tolist(), strict=True)
        if score > DOUBTFUL
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, help="label this many, the same ones on every run")
    parser.add_argument("--megapixels", type=float, default=0.3, help="size at which the teacher looks")
    args = parser.parse_args()
    photos = sorted(p for p in args.photos.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png", ".bmp"})
    random.Random(0).shuffle(photos)
    teacher = DetrForObjectDetection.from_pretrained(TEACHER).eval().to(memory_format=torch.channels_last)
    for folder in ("images", "labels"):
        (args.out / folder).mkdir(parents=True, exist_ok=True)
    for photo in photos[: args.count]:
        link = args.out / "images" / "_".join(photo.relative_to(args.photos).parts)
        if not link.exists():
            with torch.inference_mode():
                (args.out / "labels" / f"{link.stem}.txt").write_text(label(teacher, photo, args.megapixels))
            link.symlink_to(photo.resolve())


if __name__ == "__main__":
    main()
