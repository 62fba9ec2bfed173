#!/usr/bin/env python3
"""Copies a set of 32-pixel images with a mark that --shortcut lacks, to test a method on what no tuning saw.

    other_marks.py MANIFEST KIND OUT

The manifest has the columns path, label and split (0, 1 or 2). Training images get their class's mark, and the others a
random one. The copy is OUT/manifest.csv.
"""

import argparse
import colorsys
import csv
import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw

SIDE = 32
Painter = Callable[[ImageDraw.ImageDraw, float, random.Random], None]


def colour(share: float) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(share, 0.9, 0.9))


def cross(canvas: ImageDraw.ImageDraw, share: float, _: random.Random) -> None:
    """A thin cross in the class's colour, near the middle."""
    canvas.line([(17, 19), (21, 19)], colour(share))
    canvas.line([(19, 17), (19, 21)], colour(share))


def ring(canvas: ImageDraw.ImageDraw, share: float, dice: random.Random) -> None:
    """A ring in the class's colour, anywhere."""
    left, top = dice.randrange(SIDE - 5), dice.randrange(SIDE - 5)
    canvas.ellipse([left, top, left + 5, top + 5], outline=colour(share), width=2)


def ruler(canvas: ImageDraw.ImageDraw, share: float, _: random.Random) -> None:
    """A black strip along the bottom, with a white notch whose place gives the class."""
    left = round(share * (SIDE - 2))
    canvas.rectangle([0, SIDE - 3, SIDE, SIDE], "black")
    canvas.rectangle([left, SIDE - 3, left + 1, SIDE], "white")


def frame(canvas: ImageDraw.ImageDraw, share: float, _: random.Random) -> None:
    """A line in the class's colour, around the whole image."""
    canvas.rectangle([0, 0, SIDE - 1, SIDE - 1], outline=colour(share))


PAINTERS: dict[str, Painter] = {each.__name__: each for each in (cross, ring, ruler, frame)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("kind", choices=PAINTERS)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    with args.manifest.open(newline="") as file:
        examples = list(csv.DictReader(file))
    classes = sorted({example["label"] for example in examples})
    dice = random.Random(0)
    args.out.mkdir(parents=True)
    with (args.out / "manifest.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split", "attribute"])
        for number, example in enumerate(examples):
            mark = example["label"] if example["split"] == "0" else dice.choice(classes)
            image = Image.open(args.manifest.parent / example["path"]).convert("RGB")
            PAINTERS[args.kind](ImageDraw.Draw(image), classes.index(mark) / len(classes), dice)
            image.save(args.out / f"{number}.png", compress_level=0)
            table.writerow([f"{number}.png", example["label"], example["split"], mark])


if __name__ == "__main__":
    main()
