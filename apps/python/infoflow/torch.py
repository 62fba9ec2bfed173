"""The information-flow loss for PyTorch, computed by InfoFlow's kernels in PyTorch's memory and on its stream."""

import math
import operator
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("infoflow.torch needs PyTorch: pip install torch", name="torch") from error
from torch import Tensor, nn

from infoflow import _native
from infoflow._autograd import FlowLoss

__all__ = ["InformationFlow"]

_RECIPE = _native.FlowOptions()
_SLOPE = _native.CRITIC_SLOPE


class InformationFlow(nn.Module):
    """Minus the weighted sum of the bounds F on the information that each feature map passes to the next.

    Add it to the task's loss, and train its parameters, the critics, with Adam. On pretrained features they need a
    rate of about 2e-3, or F stays at zero.

    Args:
        channels: those of each map, from the input's side on. Each two neighbours make a flow.
        weight: the factor on F, either one for all flows or one for each.
        objective: the bound F: "dv", "jsd", "nwj", "infonce", "sigmoid-log" or "printed".
        samples: how many positions each flow samples in each image.
        critic: the hidden widths of each critic.
        reach: how far a marginal position may lie from the joint one, as a share of the map's side; 0 for anywhere.
        marginals: whether a marginal pair's second feature comes from the same image or from the next.

    Attributes:
        critics: an `nn.Sequential` for each flow, which scores the two maps' concatenated features.
        bounds: each flow's F in the last call, with no gradient.
    """

    def __init__(
        self,
        channels: Iterable[int],
        *,
        weight: float | Iterable[float] = 1.0,
        objective: str = _RECIPE.objective,
        samples: int = _RECIPE.samples,
        critic: Iterable[int] = tuple(_RECIPE.critic),
        reach: float = 0.0,
        marginals: Literal["same-image", "other-image"] = "same-image",
    ) -> None:
        super().__init__()
        self.channels = tuple(map(operator.index, channels))
        if len(self.channels) < 2 or min(self.channels) < 1:
            raise ValueError(f"channels must have two or more numbers, each at least 1, not {list(self.channels)}")
        flows = len(self.channels) - 1
        self.flow_weights = tuple(map(float, weight)) if isinstance(weight, Iterable) else (float(weight),) * flows
        if len(self.flow_weights) != flows or not all(map(math.isfinite, self.flow_weights)):
            raise ValueError(f"weight must be one finite number, or one for each of the {flows} flows, not {weight}")
        self.objective = objective
        self.samples = operator.index(samples)
        self.hidden_widths = tuple(map(operator.index, critic))
        self.reach = float(reach)
        self.marginals = marginals
        self._options().check()
        self.critics = nn.ModuleList(_critic(sum(pair), self.hidden_widths) for pair in pairwise(self.channels))
        self.bounds: Tensor | None = None

    @torch.compiler.disable
    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """The fp32 loss of maps of [images, channels, height, width], which may have any strides.

        The positions follow PyTorch's random generator. Under autocast, or if a map has 16 bits, the critics compute
        in bfloat16, and otherwise in float32.
        """
        parameters = self._critic_parameters()
        self._check(maps, parameters)
        maps = [each.to(torch.bfloat16 if each.itemsize <= 2 else torch.float32) for each in maps]
        in_bf16 = torch.is_autocast_enabled(maps[0].device.type) or any(each.itemsize == 2 for each in maps)
        loss: Tensor
        loss, self.bounds = FlowLoss.apply(
            self._options(), self.flow_weights, in_bf16, torch.is_grad_enabled(), *maps, *parameters
        )
        return loss

    def extra_repr(self) -> str:
        return (
            f"channels={list(self.channels)}, weight={list(self.flow_weights)}, objective={self.objective!r}, "
            f"samples={self.samples}, reach={self.reach}, marginals={self.marginals!r}"
        )

    def _options(self) -> _native.FlowOptions:
        if self.marginals not in ("same-image", "other-image"):
            raise ValueError(f"marginals must be 'same-image' or 'other-image', not {self.marginals!r}")
        if max(map(abs, [self.samples, *self.hidden_widths])) >= 2**31:
            raise ValueError("samples and the critic's widths must be below 2**31")
        options = _native.FlowOptions()
        options.objective = self.objective
        options.samples = self.samples
        options.critic = list(self.hidden_widths)
        options.reach = self.reach
        options.marginals_from_other_images = self.marginals == "other-image"
        return options

    def _critic_parameters(self) -> list[Tensor]:
        """The kernels read these and never call the layers, so a layer that they would ignore is refused."""
        parameters: list[Tensor] = []
        for critic in self.critics:
            for index, layer in enumerate(critic.children()):
                if index % 2 == 0 and isinstance(layer, nn.Linear) and layer.bias is not None:
                    parameters += [layer.weight, layer.bias]
                elif not (index % 2 and isinstance(layer, nn.LeakyReLU) and layer.negative_slope == _SLOPE):
                    raise ValueError(f"a critic's layers cannot be replaced, as its layer {index} was by {layer}")
        return parameters

    def _check(self, maps: Sequence[Tensor], parameters: Sequence[Tensor]) -> None:
        if not isinstance(maps, Sequence) or not all(isinstance(each, Tensor) for each in maps):
            raise TypeError("maps must be a list or a tuple of tensors")
        if len(maps) != len(self.channels):
            raise ValueError(f"there must be {len(self.channels)} maps, as in channels, and not {len(maps)}")
        device = parameters[0].device
        for index, (each, channels) in enumerate(zip(maps, self.channels, strict=True)):
            if each.layout != torch.strided or each.is_nested or not each.is_floating_point():
                raise TypeError(f"map {index} must be a dense tensor of floats, not {each.dtype} in {each.layout}")
            if each.ndim != 4 or each.shape[1] != channels or each.numel() == 0:
                raise ValueError(f"map {index} must be [images, {channels}, height, width], not {list(each.shape)}")
            if len(each) != len(maps[0]):
                raise ValueError(f"map {index} has {len(each)} images, and map 0 has {len(maps[0])}")
        for each in [*maps, *parameters]:
            if each.device != device:
                raise ValueError(f"the maps and critics must share a device, not {device} and {each.device}: use .to()")
        if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
            raise ValueError(f"the loss runs on a CPU or an NVIDIA GPU, and not on {device}")


def _critic(inputs: int, hidden_widths: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs, *hidden_widths]):
        layers += [nn.Linear(before, after), nn.LeakyReLU(_SLOPE)]
    return nn.Sequential(*layers, nn.Linear(hidden_widths[-1], 1))
