#!/usr/bin/env python3
"""Times a first epoch over JPEG files at 224 pixels, in ifm and in PyTorch's DataLoader, and prints a Markdown table.

The data set is the JPEGs under a folder, repeated. All but a few of them are for training.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, io
from torchvision.transforms import v2

FLAGS = ("--size", "224", "--crop", "0.875", "--flip", "true", "--batch", "32", "--json")
# A child would inherit this process's peak memory, so a small one stands between.
WITH_PEAK = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


def make_tree(photos: list[Path], count: int, root: Path) -> None:
    for index, photo in enumerate(islice(cycle(photos), count + 20)):
        folder = root / ("train" if index < count else "val" if index < count + 10 else "test") / str(index % 10)
        folder.mkdir(parents=True, exist_ok=True)
        if index < count:
            shutil.copyfile(photo, folder / f"{index}.jpg")
        else:  # ifm leaves out a held-out image that repeats a training one
            io.write_jpeg(torch.randint(256, (3, 32, 32), dtype=torch.uint8), str(folder / f"{index}.jpg"))
    os.sync()


def time_ifm(ifm: str, scratch: Path) -> tuple[float, float]:
    """Seconds, and the peak resident MB."""
    command = [ifm, "bench", "--data", str(scratch / "data"), "--cache", str(scratch / "cache"), *FLAGS]
    report, peak = subprocess.check_output([sys.executable, "-S", "-c", WITH_PEAK, *command]).splitlines()
    return json.loads(report)["seconds"], int(peak) / 1e3


def read_tensor(path: str) -> torch.Tensor:
    return io.decode_image(path, mode="RGB")


def time_torch(root: Path, workers: int, tensors: bool) -> float:
    steps = [v2.Resize(256), v2.RandomCrop(224), v2.RandomHorizontalFlip(), *([] if tensors else [v2.PILToTensor()])]
    start = time.perf_counter()
    loader = read_tensor if tensors else datasets.folder.pil_loader
    images = datasets.ImageFolder(root, v2.Compose(steps), loader=loader)
    for _ in DataLoader(images, 32, shuffle=True, num_workers=workers):
        pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--ifm", default="build/bin/ifm")
    parser.add_argument("--images", type=int, nargs="+", default=[3000, 6000, 60000])
    args = parser.parse_args()
    cores = os.cpu_count() or 1
    print("| Images | First epoch, s | Cached epoch, s | Peak MB | PyTorch's best, s |")
    print("|---:|---:|---:|---:|---:|")
    for count in args.images:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            make_tree(sorted(args.photos.rglob("*.jpg")), count, scratch / "data")
            (first, peak), (again, _) = (time_ifm(args.ifm, scratch) for _ in range(2))
            best = min(time_torch(scratch / "data/train", cores, tensors) for tensors in (False, True))
            print(f"| {count:,} | {first:.2f} | {again:.2f} | {peak:.0f} | {best:.2f} |", flush=True)


if __name__ == "__main__":
    main()
