#!/usr/bin/env python3
"""Write the attributes.csv that `reidd train attributes` reads, from Market-1501's or PA-100K's own labels.

Give the folder that holds market_attribute.mat or annotation.mat. Gender and age are left out. Needs scipy.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

from scipy.io import loadmat

COLOURS = ["black", "white", "grey", "red", "yellow", "green", "blue", "purple", "brown"]
Labels = dict[str, int | None]


def write(folder: Path, rows: dict[str, Labels]) -> None:
    with (folder / "attributes.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["key", *next(iter(rows.values()))])
        table.writeheader()
        table.writerows({"key": key} | labels for key, labels in rows.items())


def market_person(columns: dict[str, Any], index: int) -> Labels:
    """Market-1501 writes 1 for no and 2 for yes, except in `up` (1 is long sleeves) and `clothes` (1 is a dress)."""
    two = {name: bool(values[index] == 2) for name, values in columns.items() if name != "image_index"}
    labels: Labels = {}
    for ours, theirs in (("upper", "up"), ("lower", "down")):
        worn = {
            name[len(theirs) :].replace("gray", "grey"): yes for name, yes in two.items() if name.startswith(theirs)
        }
        del worn[""]
        # A colour with no column is known to be absent only if another is present. Pink is too near red to say.
        otherwise = 0 if any(yes for colour, yes in worn.items() if colour != "pink") else None
        labels |= {f"{ours}_{colour}": int(worn[colour]) if colour in worn else otherwise for colour in COLOURS}
    return labels | {
        "long_sleeves": int(not two["up"]),
        "skirt": int(not two["clothes"]),
        "hat": int(two["hat"]),
        "backpack": int(two["backpack"]),
        "bag": int(two["bag"] or two["handbag"]),
    }


def market(folder: Path) -> None:
    splits = loadmat(folder / "market_attribute.mat", simplify_cells=True)["market_attribute"]
    for split, name in (("train", "bounding_box_train"), ("test", "query")):
        people = enumerate(splits[split]["image_index"])
        write(folder / name, {person: market_person(splits[split], index) for index, person in people})


def pa100k(folder: Path) -> None:
    """Its training and validation splits. It has no colours."""
    mat, rows = loadmat(folder / "annotation.mat", simplify_cells=True), dict[str, Labels]()
    for split in ("train", "val"):
        for name, values in zip(mat[f"{split}_images_name"], mat[f"{split}_label"].tolist(), strict=True):
            has = dict(zip(mat["attributes"], values, strict=True))
            rows[name] = {
                "long_sleeves": has["LongSleeve"],
                "skirt": has["Skirt&Dress"],
                "hat": has["Hat"],
                "backpack": has["Backpack"],
                "bag": has["HandBag"] | has["ShoulderBag"],
            }
    write(folder / "data", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    (market if (folder / "market_attribute.mat").exists() else pa100k)(folder)


if __name__ == "__main__":
    main()
