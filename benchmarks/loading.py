#!/usr/bin/env python3
"""Times a first epoch over JPEG files at 224 pixels, in ifm and in PyTorch's DataLoader, and prints a Markdown table.

The data set is the JPEGs under a folder, repeated. PyTorch only loads the training images. ifm also decodes the
held-out ones, and trains, validates and tests a tiny network, so its time is an upper bound.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, io
from torchvision.transforms import v2

TINY_RUN = "--model resnet18 --width 2 --method erm --size 224 --crop 0.875 --flip true --epochs 1 --batch 32"


def make_tree(photos: list[Path], count: int, root: Path) -> None:
    for index, photo in enumerate(islice(cycle(photos), count)):
        (root / str(index % 10)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, root / str(index % 10) / f"{index}.jpg")
    os.sync()


def time_ifm(ifm: str, scratch: Path, run: str) -> tuple[float, float, float]:
    """Seconds to the first step and in all, and the peak resident MB."""
    flags = ["--data", scratch / "data", "--cache", scratch / "cache", "--out", scratch / run, "--validations", "1"]
    # A forked child would inherit this process's peak, so a small one stands between.
    wrapper = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-S", "-c", wrapper, ifm, "train", *map(str, flags), *TINY_RUN.split()]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        lines = [(time.perf_counter() - start, line) for line in process.stdout or []]
    if not (scratch / run / "result.json").exists():
        sys.exit("".join(line for _, line in lines))
    return next(at for at, line in lines if line.startswith("Device")), lines[-1][0], int(lines[-1][1]) / 1e3


def read_tensor(path: str) -> torch.Tensor:
    return io.decode_image(path, mode="RGB")


def time_torch(root: Path, workers: int, tensors: bool) -> float:
    steps = [v2.Resize(256), v2.RandomCrop(224), v2.RandomHorizontalFlip(), *([] if tensors else [v2.PILToTensor()])]
    start = time.perf_counter()
    loader = read_tensor if tensors else datasets.folder.pil_loader
    images = datasets.ImageFolder(root, v2.Compose(steps), loader=loader)
    for _ in DataLoader(Subset(images, range(len(images) * 8 // 10)), 32, shuffle=True, num_workers=workers):
        pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--ifm", default="build/bin/ifm")
    parser.add_argument("--images", type=int, nargs="+", default=[3000, 30000])
    args = parser.parse_args()
    cores = os.cpu_count() or 1
    print("| Images | To the first step, s | First epoch, s | Cached epoch, s | Peak MB | PyTorch's best, s |")
    print("|---:|---:|---:|---:|---:|---:|")
    for count in args.images:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            make_tree(sorted(args.photos.rglob("*.jpg")), count, scratch / "data")
            (ready, first, peak), (_, again, _) = (time_ifm(args.ifm, scratch, run) for run in ("first", "again"))
            best = min(time_torch(scratch / "data", cores, tensors) for tensors in (False, True))
            print(f"| {count:,} | {ready:.1f} | {first:.1f} | {again:.1f} | {peak:.0f} | {best:.1f} |", flush=True)


if __name__ == "__main__":
    main()
