#!/usr/bin/env python3
"""Draws a small data set with a shortcut: three shapes, each of which has its own ground in training.

Writes a PNG for each image into a folder for each class, and a metadata.csv. It needs only Python.
"""

import argparse
import csv
import math
import random
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

SHAPES: dict[str, Callable[[float, float], bool]] = {
    "cross": lambda x, y: max(abs(x), abs(y)) < 1 and min(abs(x), abs(y)) < 0.3,
    "ring": lambda x, y: 0.55 < math.hypot(x, y) < 1,
    "triangle": lambda x, y: 2 * abs(x) - 1 < y < 0.8,
}
# A colour, and the frequencies of its ripples across and down.
GROUNDS = {"grass": ((60, 130, 50), 1.6, 0.1), "sand": ((170, 140, 80), 0.9, 0.9), "water": ((50, 90, 170), 0.1, 0.8)}


def png(rows: list[bytes]) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def draw(shape: str, ground: str, side: int, rng: random.Random) -> bytes:
    colour, across, down = GROUNDS[ground]
    left, top = (side * rng.uniform(0.35, 0.65) for _ in range(2))
    radius, angle, phase = side * rng.uniform(0.2, 0.3), rng.uniform(-0.5, 0.5), rng.uniform(0, 7)
    paint = [rng.randint(150, 225) for _ in range(3)]
    cos, sin = math.cos(angle) / radius, math.sin(angle) / radius

    def pixel(x: int, y: int) -> bytes:
        inside = SHAPES[shape]((x - left) * cos + (y - top) * sin, (y - top) * cos - (x - left) * sin)
        shade = rng.uniform(-15, 15) + (0 if inside else 25 * math.sin(across * x + down * y + phase))
        return bytes(int(value + shade) for value in (paint if inside else colour))

    return png([b"".join(pixel(x, y) for x in range(side)) for y in range(side)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=int, default=2700, help="two thirds of them train")
    parser.add_argument("--side", type=int, default=32)
    args = parser.parse_args()
    rng = random.Random(0)
    args.out.mkdir(parents=True)
    with open(args.out / "metadata.csv", "w", newline="") as manifest:
        writer = csv.writer(manifest)
        writer.writerow(["path", "label", "split", "place"])
        for index in range(args.images):
            split = (4 * ["train"] + ["val", "test"])[6 * index // args.images]
            shape, ground = list(SHAPES)[index % 3], list(GROUNDS)[(index if split == "train" else index // 3) % 3]
            name = f"{shape}/{index:05}.png"
            (args.out / shape).mkdir(exist_ok=True)
            (args.out / name).write_bytes(draw(shape, ground, args.side, rng))
            writer.writerow([name, shape, split, ground])


if __name__ == "__main__":
    main()
