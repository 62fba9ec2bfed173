"""The loss from its definition, in float64: resize the whole coarse map, pick the pairs, and score them."""

import copy
import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from infoflow.torch import InformationFlow

BOUNDS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "dv": lambda p, q: p.mean() - q.exp().mean().log(),
    "nwj": lambda p, q: p.mean() - (q - 1).exp().mean(),
    "jsd": lambda p, q: 2 * math.log(2) - F.softplus(-p).mean() - F.softplus(q).mean(),
    "sigmoid-log": lambda p, q: p.sigmoid().mean() + (1 - q.sigmoid()).mean().log(),
    "printed": lambda p, q: p.sigmoid().mean() - (1 - q.sigmoid()).mean().log(),
}


def drawn_positions(flow: InformationFlow, maps: Sequence[Tensor], seed: int) -> list[Tensor]:
    """Each flow's positions in its coarse map under this seed, read from what the backward pass keeps."""
    torch.manual_seed(seed)
    loss = flow([each.detach().requires_grad_() for each in maps])
    kept = [each for each in loss.grad_fn.saved_tensors if each is not None and each.dtype == torch.int32]  # type: ignore[union-attr]
    return [each.long() for each in kept[1::2]]


def pick(maps: Tensor, positions: Tensor) -> Tensor:
    images = torch.arange(len(maps), device=maps.device)
    return maps.flatten(2).transpose(1, 2)[images[:, None], positions]


def bound(flow: InformationFlow, critic: torch.nn.Module, fine: Tensor, coarse: Tensor, positions: Tensor) -> Tensor:
    resized = F.interpolate(coarse, size=fine.shape[2:], mode="bilinear")
    if flow.objective == "infonce":
        pairs = torch.cat(
            [
                pick(fine, positions)[:, :, None].expand(-1, -1, flow.samples, -1),
                pick(resized, positions)[:, None].expand(-1, flow.samples, -1, -1),
            ],
            3,
        )
        return math.log(flow.samples) + critic(pairs)[..., 0].log_softmax(2).diagonal(dim1=1, dim2=2).mean()
    x = pick(fine, positions[..., 0])
    joint, marginal = pick(resized, positions[..., 0]), pick(resized, positions[..., 1])
    if flow.marginals == "other-image":
        marginal = marginal.roll(-1, 0)
    return BOUNDS[flow.objective](critic(torch.cat([x, joint], 2)), critic(torch.cat([x, marginal], 2)))


def expected(flow: InformationFlow, maps: Sequence[Tensor], seed: int) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The loss, the bounds, and the gradients of the maps and then of the parameters."""
    critics = copy.deepcopy(flow.critics).double().requires_grad_()
    leaves = [each.detach().double().requires_grad_() for each in maps]
    flows = zip(critics, pairwise(leaves), drawn_positions(flow, maps, seed), strict=True)
    bounds = torch.stack([bound(flow, critic, fine, coarse, at) for critic, (fine, coarse), at in flows])
    loss = -(bounds * bounds.new_tensor(flow.flow_weights)).sum()
    return loss.detach(), bounds.detach(), list(torch.autograd.grad(loss, [*leaves, *critics.parameters()]))
