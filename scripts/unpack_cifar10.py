#!/usr/bin/env python3
"""Writes CIFAR-10's binary version as OUT/train/CLASS/N.png and OUT/test/CLASS/N.png. It needs only Python."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
from make_images import png

SIDE = 32
PLANE = SIDE * SIDE
RECORD = 1 + 3 * PLANE  # the label, and then a plane each of red, green and blue
PARTS = {"train": [f"data_batch_{number}.bin" for number in range(1, 6)], "test": ["test_batch.bin"]}


def rows_of(planes: bytes) -> list[bytes]:
    pixels = bytearray(3 * PLANE)
    for channel in range(3):
        pixels[channel::3] = planes[channel * PLANE : (channel + 1) * PLANE]
    return [bytes(pixels[start : start + 3 * SIDE]) for start in range(0, 3 * PLANE, 3 * SIDE)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", type=Path, help="the unpacked folder cifar-10-batches-bin")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    classes = (args.batches / "batches.meta.txt").read_text().split()
    for part, files in PARTS.items():
        for name in classes:
            (args.out / part / name).mkdir(parents=True)
        records = b"".join((args.batches / file).read_bytes() for file in files)
        for number, start in enumerate(range(0, len(records), RECORD)):
            image = args.out / part / classes[records[start]] / f"{number:05}.png"
            image.write_bytes(png(rows_of(records[start + 1 : start + RECORD])))


if __name__ == "__main__":
    main()
