#!/usr/bin/env python3
"""Trains a small PyTorch network on shiftedMNIST, with or without the information-flow loss.

In training each digit lies on its own texture, and in testing on a random one. It needs PyTorch and Pillow, and the
folders that scripts/get-data fills.
"""

import argparse
import gzip
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from infoflow.torch import InformationFlow

CHANNELS = [3, 32, 64, 128, 128]
SIDE, TEXTURE_SIDE, BATCH = 32, 300, 128


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.MaxPool2d(2), nn.LeakyReLU(0.2)
            )
            for a, b in pairwise(CHANNELS)
        )
        self.head = nn.Linear(4 * CHANNELS[-1], 10)

    def forward(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the feature maps from the input on."""
        maps = [images]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        return self.head(maps[-1].flatten(1)), maps


def read_digits(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    def read(name: str, header: int) -> Tensor:
        path = folder / f"{part}-{name}-ubyte"
        data = path.read_bytes() if path.exists() else gzip.decompress(path.with_suffix(".gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header)

    return F.pad(read("images-idx3", 16).view(-1, 28, 28), (2, 2, 2, 2)), read("labels-idx1", 8).long()


def read_textures(folder: Path) -> Tensor:
    """The first image of each of the first ten folders, as [10, side, side, 3] from 0 to 1."""
    files = [min(each.glob("*.jpg")) for each in sorted(folder.glob("*/")) if each.is_dir()][:10]
    corners = [np.asarray(Image.open(file).convert("RGB"))[:TEXTURE_SIDE, :TEXTURE_SIDE] for file in files]
    return torch.from_numpy(np.stack(corners)) / 255


def compose(digits: Tensor, textures: Tensor, chosen: Tensor) -> Tensor:
    """White digits on random crops of the chosen textures, from -1 to 1."""
    top, left = torch.randint(TEXTURE_SIDE - SIDE + 1, (2, len(digits)))
    ground = textures.unfold(1, SIDE, 1).unfold(2, SIDE, 1)[chosen, top, left]
    ink = digits[:, None] / 255
    return (2 * (ink + (1 - ink) * ground) - 1).contiguous(memory_format=torch.channels_last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, required=True)
    parser.add_argument("--textures", type=Path, required=True)
    parser.add_argument("--ifm-weight", type=float, default=30, help="0 trains without the loss")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bf16", action="store_true", help="faster where the CPU has bfloat16 instructions")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    textures = read_textures(args.textures)
    digits, labels = read_digits(args.mnist, "train")
    autocast = torch.autocast("cpu", torch.bfloat16, enabled=args.bf16)

    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    flow = InformationFlow(CHANNELS, weight=[1, 1, 3, 1], reach=0.03)
    critic_optimizer = torch.optim.Adam(flow.parameters(), lr=1e-4)
    for step in range(1, args.steps + 1):
        batch = torch.randint(50_000, (BATCH,))
        with autocast:
            logits, maps = network(compose(digits[batch], textures, labels[batch]))
            loss = F.cross_entropy(logits, labels[batch])
            if args.ifm_weight:
                loss = loss + args.ifm_weight * flow(maps)
        loss.backward()
        for each in (optimizer, critic_optimizer):
            each.step()
            each.zero_grad()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    def guesses(images: Tensor) -> Tensor:
        with torch.no_grad(), autocast:
            return torch.cat([network.eval()(part)[0].argmax(1) for part in images.split(BATCH)])

    digits, labels = read_digits(args.mnist, "t10k")
    torch.manual_seed(0)
    random_textures = torch.randint(10, labels.shape)
    shifted, aligned = (guesses(compose(digits, textures, chosen)) for chosen in (random_textures, labels))
    hits = {"digit": shifted == labels, "texture": shifted == random_textures, "aligned": aligned == labels}
    print("Test accuracy:", ", ".join(f"{name} {each.float().mean():.1%}" for name, each in hits.items()))


if __name__ == "__main__":
    main()
