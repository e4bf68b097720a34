#!/usr/bin/env python3
"""Link one copy of each photo of the capston2 data set, with its labels, into OUT/images and OUT/labels.

The set holds every photo several times, some copies sheared or on their side. The copy whose boxes are narrowest
is the least distorted; a photo whose boxes are all wider than tall even then is left out.
"""

import argparse
from pathlib import Path


def slenderness(labels: Path) -> float:
    """Mean height over width of the boxes; polygons count by their bounds."""
    ratios = []
    for line in labels.read_text().splitlines():
        numbers = [float(field) for field in line.split()[1:]]
        xs, ys = numbers[0::2], numbers[1::2]
        width, height = numbers[2:] if len(numbers) == 4 else (max(xs) - min(xs), max(ys) - min(ys))
        ratios.append(height / max(width, 1e-6))
    return sum(ratios) / len(ratios) if ratios else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capston2", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    copies: dict[str, list[Path]] = {}
    for labels in sorted(args.capston2.resolve().glob("*/labels/*.txt")):
        copies.setdefault(labels.name.split(".rf.")[0], []).append(labels)
    for labels in (max(group, key=slenderness) for group in copies.values()):
        if slenderness(labels) > 1:
            for source in (labels, labels.parent.parent / "images" / f"{labels.stem}.jpg"):
                (args.out / source.parent.name).mkdir(parents=True, exist_ok=True)
                (args.out / source.parent.name / source.name).symlink_to(source)


if __name__ == "__main__":
    main()
