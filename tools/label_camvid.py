#!/usr/bin/env python3
"""Turn CamVid into streets with nobody to find, for `reidd train detector`: OUT/images and OUT/labels.

Its class masks do not separate people, so each patch of pedestrian or cyclist becomes a box of class -1, which
training counts neither way. Needs numpy, scipy and pillow.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

PEDESTRIAN, CYCLIST = 9, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    for folder in ("images", "labels"):
        (args.out / folder).mkdir(parents=True, exist_ok=True)
    for path in sorted(args.camvid.resolve().glob("*annot/*.png")):
        people = ndimage.binary_dilation(np.isin(np.asarray(Image.open(path)), (PEDESTRIAN, CYCLIST)), iterations=3)
        height, width = people.shape
        (args.out / "labels" / f"{path.stem}.txt").write_text(
            "".join(
                f"-1 {(x.start + x.stop) / 2 / width} {(y.start + y.stop) / 2 / height} "
                f"{(x.stop - x.start) / width} {(y.stop - y.start) / height}\n"
                for y, x in ndimage.find_objects(ndimage.label(people)[0])
            )
        )
        (args.out / "images" / path.name).symlink_to(str(path).replace("annot/", "/"))


if __name__ == "__main__":
    main()
