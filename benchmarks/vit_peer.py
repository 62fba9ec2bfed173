#!/usr/bin/env python3
"""DINOv2's frozen forward pass in tuned PyTorch, from 224-pixel images to logits.

    vit_peer.py --workload dinov2-small --piece 8 --compile     # prints one JSON line

The weights are random, because speed does not depend on them. Set the allocator's variables as for torch_peer.py.
"""

import argparse
import json

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_peer import Setup, measure

SIDE, PATCH, DEPTH, HEAD_SIZE, CLASSES, BATCH = 224, 14, 12, 64, 10, 8
PATCHES = (SIDE // PATCH) ** 2
# name: width
WORKLOADS = {"dinov2-small": 384, "dinov2-base": 768}


class Block(nn.Module):
    """Frozen, so the layer scales are folded into the weights, and q, k and v are one product."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).unflatten(2, (3, -1, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class PredictionJob(nn.Module):
    """It does less than we do: all of it is in the compute type, its positions are already resized, and its head reads
    the plain mean of the patches."""

    pixels: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        width = WORKLOADS[setup.workload]
        self.pieces = BATCH // setup.piece if setup.piece else 1
        self.projection = nn.Linear(3 * PATCH * PATCH, width)
        self.positions = nn.Parameter(torch.randn(1 + PATCHES, width) * 0.02)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(DEPTH)), nn.LayerNorm(width, 1e-6))
        self.classifier = nn.Linear(2 * width, CLASSES)
        self.register_buffer("pixels", torch.randint(256, (BATCH // self.pieces, SIDE, SIDE, 3), dtype=torch.uint8))
        self.to(torch.bfloat16 if setup.precision == "bf16" else torch.float32).eval()

    def forward(self) -> Tensor:
        images = (self.pixels / 127.5 - 1).to(self.positions.dtype)
        patches = images.view(-1, PATCH, SIDE // PATCH, 3 * PATCH).transpose(1, 2).reshape(len(images), PATCHES, -1)
        tokens = self.blocks(F.pad(self.projection(patches), (0, 0, 1, 0)) + self.positions)
        return self.classifier(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1))


def make_job(setup: Setup) -> tuple[nn.Module, list[torch.optim.Optimizer]]:
    return PredictionJob(setup).to(setup.device), []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workload", choices=WORKLOADS, default="dinov2-small")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="bf16")
    parser.add_argument("--piece", type=int, choices=(1, 2, 4, BATCH), default=BATCH, help="images at a time")
    parser.add_argument("--compile", action="store_true", help="torch.compile, with the weights frozen")
    parser.add_argument("--graph", action="store_true", help="replay the pass as one CUDA graph")
    args = vars(parser.parse_args())
    result = measure(Setup(upsample=False, **args), make_job)
    print(json.dumps({**args, "torch": torch.__version__, **result, "ms_per_image": result["ms"] / BATCH}))


if __name__ == "__main__":
    main()
