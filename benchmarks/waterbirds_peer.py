#!/usr/bin/env python3
"""Waterbirds from files to a tested model, in tuned PyTorch: a frozen dinov2-small, and a linear head.

    waterbirds_peer.py data/waterbirds      # prints one JSON line

It does less than `ifm train`. It fits one plain head with one penalty, on the class token and the patches' mean, and
stores nothing. Set the allocator's variables as for torch_peer.py.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from vit_peer import BATCH, DEPTH, PATCH, SIDE, WORKLOADS, Block

MODEL = "dinov2-small"
GRID = SIDE // PATCH
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PENALTY = 0.01


class Photographs(Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        image = Image.open(self.paths[index]).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(image))


def folded_block(weights: dict[str, Tensor], index: int, width: int) -> Block:
    own = {key.removeprefix(f"encoder.layer.{index}."): value for key, value in weights.items()}
    state: dict[str, Tensor] = {}
    for kind in ("weight", "bias"):
        parts = [own[f"attention.attention.{name}.{kind}"] for name in ("query", "key", "value")]
        scales = [own[f"layer_scale{number}.lambda1"] for number in (1, 2)]
        first, second = (scale[:, None] if kind == "weight" else scale for scale in scales)
        state |= {
            f"norm1.{kind}": own[f"norm1.{kind}"],
            f"qkv.{kind}": torch.cat(parts),
            f"mix.{kind}": first * own[f"attention.output.dense.{kind}"],
            f"norm2.{kind}": own[f"norm2.{kind}"],
            f"mlp.0.{kind}": own[f"mlp.fc1.{kind}"],
            f"mlp.2.{kind}": second * own[f"mlp.fc2.{kind}"],
        }
    block = Block(width)
    block.load_state_dict(state)
    return block


class Backbone(nn.Module):
    """The normalisation is folded into the projection, and the class token into the positions."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        width = WORKLOADS[MODEL]
        kernel = weights["embeddings.patch_embeddings.projection.weight"].permute(0, 2, 3, 1) / torch.tensor(DEVIATION)
        shift = (kernel * (0.5 - torch.tensor(MEAN))).sum((1, 2, 3))
        self.kernel = nn.Parameter(kernel.flatten(1) / 255)
        self.bias = nn.Parameter(weights["embeddings.patch_embeddings.projection.bias"] + shift)
        positions = weights["embeddings.position_embeddings"][0]
        grid = positions[1:].T.unflatten(1, (round((len(positions) - 1) ** 0.5), -1))
        resized = F.interpolate(grid[None], (GRID, GRID), mode="bicubic")[0].flatten(1).T
        self.positions = nn.Parameter(torch.cat([positions[:1] + weights["embeddings.cls_token"][0], resized]))
        norm = nn.LayerNorm(width, 1e-6)
        norm.load_state_dict({kind: weights[f"layernorm.{kind}"] for kind in ("weight", "bias")})
        self.blocks = nn.Sequential(*(folded_block(weights, index, width) for index in range(DEPTH)), norm)

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.to(self.kernel.dtype) - 127.5
        patches = images.view(-1, PATCH, GRID, 3 * PATCH).transpose(1, 2).reshape(len(images), GRID * GRID, -1)
        tokens = self.blocks(F.pad(F.linear(patches, self.kernel, self.bias), (0, 0, 1, 0)) + self.positions)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).float()


def fit_head(features: Tensor, labels: Tensor) -> nn.Module:
    head = nn.Linear(features.shape[1], 2, device=features.device)
    solver = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        value = F.cross_entropy(head(features), labels) + PENALTY / 2 * head.weight.square().sum()
        value.backward()
        return value

    solver.step(loss)
    return head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="bf16")
    parser.add_argument("--workers", type=int, default=0, help="processes that decode")
    parser.add_argument("--limit", type=int, help="use only every so many images, to try settings")
    args = parser.parse_args()
    start = time.perf_counter()
    with open(args.data / "metadata.csv", newline="") as manifest:
        rows = list(csv.DictReader(manifest))[:: args.limit]
    labels, places, parts = (
        torch.tensor([int(row[name]) for row in rows], device=args.device) for name in ("y", "place", "split")
    )
    backbone = Backbone(load_file(hf_hub_download(f"facebook/{MODEL}", "model.safetensors")))
    backbone.to(args.device, torch.bfloat16 if args.precision == "bf16" else torch.float32).eval()
    photographs = Photographs([args.data / row["img_filename"] for row in rows])
    with torch.no_grad():
        loader = DataLoader(photographs, BATCH if args.device == "cpu" else 128, num_workers=args.workers)
        features = torch.cat([backbone(pixels.to(args.device)) for pixels in loader])
    trains, tests = parts == 0, parts == 2
    features = (features - features[trains].mean(0)) / features[trains].std(0)
    right = fit_head(features[trains], labels[trains])(features).argmax(1) == labels
    groups = [right[tests & (2 * labels + places == group)].float().mean().item() for group in range(4)]
    seconds = time.perf_counter() - start
    print(json.dumps({"torch": torch.__version__, "images": len(rows), "worst-group": min(groups), "seconds": seconds}))


if __name__ == "__main__":
    main()
