"""The loss of infoflow.torch in plain PyTorch, in the several ways that a user might write it."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# How the coarse map is read: by gathering four corners, by PyTorch's two fused ops, or by a product with the weights.
WAYS = ("corners", "grid-sample", "embedding-bag", "matrix")


def as_table(maps: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """A row for each pixel of the batch, and the rows of these [N, K] pixels. It copies a map that is NCHW."""
    firsts = torch.arange(len(maps), device=maps.device) * maps[0, 0].numel()
    return maps.permute(0, 2, 3, 1).flatten(0, 2), pixels + firsts[:, None]


def features_at(maps: Tensor, pixels: Tensor) -> Tensor:
    """[N, K, C] from [N, K] pixels, by the indexing that suits the map's layout."""
    if maps.stride(1) == 1:
        table, rows = as_table(maps, pixels)
        return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return maps.flatten(2).gather(2, pixels[:, None].expand(-1, maps.shape[1], -1)).transpose(1, 2)


def neighbours(places: Tensor, fine: int, coarse: int) -> tuple[Tensor, Tensor]:
    """The two coarse places around each fine one, and their weights, as [N, K, 2]."""
    source = ((places + 0.5) * (coarse / fine) - 0.5).clamp(0, coarse - 1)
    low = source.long()
    return torch.stack([low, (low + 1).clamp(max=coarse - 1)], 2), torch.stack([1 - source + low, source - low], 2)


def resized_at(maps: Tensor, size: Sequence[int], rows: Tensor, columns: Tensor, way: str) -> Tensor:
    """The [N, K, C] features that the maps would have at these places, if they were resized bilinearly."""
    height, width = maps.shape[2:]
    if way == "grid-sample":
        grid = torch.stack([(2 * columns + 1) / size[1], (2 * rows + 1) / size[0]], 2)[:, None] - 1
        return F.grid_sample(maps.float(), grid, padding_mode="border", align_corners=False)[:, :, 0].transpose(1, 2)
    down, down_weights = neighbours(rows, size[0], height)
    across, across_weights = neighbours(columns, size[1], width)
    pixels = (width * down[..., None] + across[..., None, :]).flatten(2)
    weights = (down_weights[..., None] * across_weights[..., None, :]).flatten(2).to(maps.dtype)
    if way == "corners":
        return (features_at(maps, pixels.flatten(1)).unflatten(1, (-1, 4)) * weights[..., None]).sum(2)
    if way == "embedding-bag":
        table, bags = as_table(maps, pixels.flatten(1))
        sums = F.embedding_bag(bags.view(-1, 4), table, mode="sum", per_sample_weights=weights.view(-1, 4))
        return sums.unflatten(0, rows.shape)
    matrix = weights.new_zeros(*rows.shape, height * width).scatter_add_(2, pixels, weights)
    return matrix @ maps.flatten(2).transpose(1, 2)


def draw(side: int, reach: int, images: int, samples: int, device: torch.device) -> Tensor:
    """Joint places along one axis, and then a marginal place near each, as [N, 2K]."""
    joint = torch.randint(side, (images, samples), device=device)
    first, end = (joint - reach).clamp(min=0), (joint + reach + 1).clamp(max=side)
    return torch.cat([joint, first + (torch.rand(images, samples, device=device) * (end - first)).long()], 1)


class PlainFlow(nn.Module):
    """InformationFlow with its defaults, on the same critics. The two pairs of a sample share their first product."""

    def __init__(self, critics: nn.ModuleList, samples: int, reach: float, way: str) -> None:
        super().__init__()
        self.critics, self.samples, self.reach, self.way = critics, samples, reach, way

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        loss = torch.zeros((), device=maps[0].device)
        for (first, activation, last), (fine, coarse) in zip(self.critics, pairwise(maps), strict=True):
            size = fine.shape[2:]
            reach = math.ceil(self.reach * max(size))
            rows, columns = (draw(side, reach, len(fine), self.samples, fine.device) for side in size)
            x = features_at(fine, (rows * size[1] + columns)[:, : self.samples])
            z = resized_at(coarse, size, rows, columns, self.way)
            x_term = F.linear(x, first.weight[:, : x.shape[2]], first.bias)
            z_term = F.linear(z, first.weight[:, x.shape[2] :]).unflatten(1, (2, -1))
            joint, marginal = last(activation(z_term + x_term[:, None])).float().unbind(1)
            loss = loss - joint.mean() + marginal.flatten().logsumexp(0) - math.log(marginal.numel())
        return loss
