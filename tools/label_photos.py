#!/usr/bin/env python3
"""Label photos and clips for `reidd train detector` with the DETR teacher.

Writes OUT/images and OUT/labels in YOLO form. Class 0 is a person; class -1 is a box that the teacher doubts, which
training counts neither way. Plain bars are cropped off and near repeats are dropped. A run that is cut short resumes.
Needs torch, transformers, timm, openvino, av and pillow.
"""

import argparse
import itertools
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import openvino
from PIL import Image, ImageOps

TEACHER = "facebook/detr-resnet-50"
CONVERTED_TEACHER = Path.home() / ".cache/reidd/detr-resnet-50.xml"
COCO_PERSON = 1
SURE, DOUBTFUL = 0.85, 0.4
MEAN, SPREAD = np.array([123.675, 116.28, 103.53], "f4"), np.array([58.395, 57.12, 57.375], "f4")

PHOTOS, CLIPS = {".jpg", ".jpeg", ".png", ".bmp"}, {".mp4", ".mkv", ".avi"}
# Training never shows a photo larger than this, and decoding a larger one would only slow it.
LONGEST_SIDE = 800
# A row or column whose grey levels span less than this is part of a bar.
BAR_CONTRAST = 12
THUMBNAIL = (32, 32)

Named = tuple[str, Image.Image]


def convert_teacher() -> None:
    """OpenVINO runs the teacher twice as fast as PyTorch does."""
    import torch
    from transformers import DetrForObjectDetection

    class People(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.detr = DetrForObjectDetection.from_pretrained(TEACHER)

        def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            found = self.detr(pixel_values=pixels)
            return found.logits.softmax(-1)[0, :, COCO_PERSON], found.pred_boxes[0]

    any_size = {2: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO}
    program = torch.export.export(People().eval(), (torch.zeros(1, 3, 480, 640),), dynamic_shapes=(any_size,))
    CONVERTED_TEACHER.parent.mkdir(parents=True, exist_ok=True)
    openvino.save_model(openvino.convert_model(program), CONVERTED_TEACHER)


def label(teacher: openvino.CompiledModel, image: Image.Image, megapixels: float) -> list[str]:
    scale = (megapixels * 1e6 / (image.width * image.height)) ** 0.5
    # Each new size costs OpenVINO some set-up, so there are few of them.
    width, height = (max(round(side * scale / 32), 1) * 32 for side in image.size)
    pixels = (np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)) - MEAN) / SPREAD
    scores, boxes = teacher(pixels.transpose(2, 0, 1)[None]).to_tuple()
    return [
        f"{0 if score > SURE else -1} {x:.5f} {y:.5f} {w:.5f} {h:.5f}\n"
        for score, (x, y, w, h) in zip(scores, boxes, strict=True)
        if score > DOUBTFUL
    ]


def pictures(folder: Path, frames: int) -> Iterator[Named]:
    """In a shuffled order that is the same on every run."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in PHOTOS | CLIPS)
    # Roboflow's exports hold altered copies of a photo, whose names differ only after ".rf.".
    chosen = list({path.name.split(".rf.")[0] if ".rf." in path.name else path: path for path in files}.values())
    random.Random(0).shuffle(chosen)
    for path in chosen:
        name = "_".join(path.relative_to(folder).with_suffix("").parts)
        if path.suffix.lower() in PHOTOS:
            yield name, ImageOps.exif_transpose(Image.open(path)).convert("RGB")
            continue
        with av.open(path) as clip:
            decoded = list(clip.decode(video=0))
            for part in range(frames):
                yield f"{name}_{part}", decoded[len(decoded) * (2 * part + 1) // (2 * frames)].to_image()


def without_bars(image: Image.Image) -> Image.Image:
    grey = np.asarray(image.convert("L"))
    rows, columns = (np.flatnonzero(np.ptp(grey, axis=axis) >= BAR_CONTRAST).tolist() for axis in (1, 0))
    if len(rows) == 0 or len(columns) == 0:
        return image
    return image.crop((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))


def without_repeats(named: Iterable[Named], least_difference: float) -> Iterator[Named]:
    """Drops a picture whose thumbnail's grey levels are within this root mean square of an earlier one's."""
    kept = np.empty((0, THUMBNAIL[0] * THUMBNAIL[1]), "f4")
    count = 0
    lengths = np.empty(0, "f4")
    for name, image in named:
        thumbnail = np.asarray(image.convert("L").resize(THUMBNAIL, Image.Resampling.BOX), "f4").ravel() - 128
        length = thumbnail @ thumbnail
        squared_distances = lengths + length - 2 * (kept[:count] @ thumbnail)
        if least_difference > 0 and (squared_distances < least_difference**2 * thumbnail.size).any():
            continue
        if count == len(kept):
            kept = np.resize(kept, (2 * count + 1, thumbnail.size))
        kept[count] = thumbnail
        count += 1
        lengths = np.append(lengths, length)
        yield name, image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, help="label this many, the same ones on every run")
    parser.add_argument("--megapixels", type=float, default=0.3, help="size at which the teacher looks")
    parser.add_argument("--frames", type=int, default=8, help="evenly spaced frames to take from each clip")
    parser.add_argument("--aspect", type=Fraction, help="true width over height of stretched photos, such as 16/9")
    parser.add_argument("--least-difference", type=float, default=5, help="in grey levels; 0 keeps near repeats")
    parser.add_argument("--all-show-people", action="store_true", help="drop those where the teacher finds nobody")
    args = parser.parse_args()
    if not CONVERTED_TEACHER.exists():
        convert_teacher()
    teacher = openvino.compile_model(CONVERTED_TEACHER, "CPU")
    for folder in ("images", "labels"):
        (args.out / folder).mkdir(parents=True, exist_ok=True)

    varied = without_repeats(pictures(args.photos, args.frames), args.least_difference)
    for name, image in itertools.islice(varied, args.count):
        copy = args.out / "images" / f"{name}.jpg"
        if copy.exists():
            continue
        if args.aspect:
            image = image.resize((round(image.height * args.aspect), image.height))
        image = without_bars(image)
        lines = label(teacher, image, args.megapixels)
        if args.all_show_people and not any(line.startswith("0 ") for line in lines):
            continue
        (args.out / "labels" / f"{name}.txt").write_text("".join(lines))
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        # A photo with no labels would show nobody, so it appears last, and whole.
        partial = copy.with_suffix(".part")
        image.save(partial, "JPEG", quality=92)
        partial.rename(copy)


if __name__ == "__main__":
    main()
