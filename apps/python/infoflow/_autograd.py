"""The loss as a node of PyTorch's autograd.

The forward pass already finds the gradients of the critics and of the sampled features, which are small. The backward
pass scales them, and spreads the latter over the maps. So no map is kept, and one may change in place afterwards.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack, to_dlpack

from infoflow import _native

_ALIGNMENT = 16


@contextmanager
def _host(device: torch.device) -> Iterator[_native.Host]:
    """PyTorch's threads, stream and allocator. Its allocator may reuse what is freed, since all is on one stream."""
    on_gpu = device.type == "cuda"
    with torch.cuda.device(device) if on_gpu else nullcontext():
        if on_gpu and torch.cuda.is_current_stream_capturing():
            raise RuntimeError("InformationFlow cannot be captured in a CUDA graph")
        yield _native.Host(
            threads=torch.get_num_threads(),
            stream=torch.cuda.current_stream().cuda_stream if on_gpu else 0,
            allocate=lambda size: to_dlpack(torch.empty(size, dtype=torch.uint8, device=device)),
        )


def _dense(tensor: Tensor) -> Any:
    """A capsule that a kernel can read as it is. Parameters that are views of one flat buffer may be misaligned."""
    tensor = tensor.detach().contiguous()
    return to_dlpack(tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor)


def _like(tensor: Tensor) -> dict[str, Any]:
    """How to make a map's gradient, in the layout that the map's own producer is likely to want."""
    is_nhwc = tensor.stride(1) == 1 and tensor.shape[1] > 1
    layout = torch.channels_last if is_nhwc else torch.contiguous_format
    return {"size": tensor.shape, "dtype": tensor.dtype, "device": tensor.device, "memory_format": layout}


class FlowLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        options: _native.FlowOptions,
        weights: Sequence[float],
        in_bf16: bool,
        grad_enabled: bool,
        *tensors: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """`tensors` are the maps, and then the critics' parameters. Returns the loss and the bounds."""
        inputs = [(tensor, grad_enabled and tensor.requires_grad) for tensor in tensors]
        maps, parameters = inputs[: len(weights) + 1], inputs[len(weights) + 1 :]
        device = tensors[0].device
        seed = torch.randint(2**31 - 1, (), dtype=torch.int32, device=device)
        with _host(device) as host:
            loss, bounds, sampled, dparameters = _native.evaluate_flows(
                host,
                options,
                weights,
                [(to_dlpack(each.detach().resolve_neg()), wanted) for each, wanted in maps],
                [(_dense(each.float()), wanted) for each, wanted in parameters],
                to_dlpack(seed),
                in_bf16,
            )
        ctx.like = [_like(each) for each, _ in maps]
        ctx.grids = [(index, height, width) for index, height, width, _, _ in sampled]
        ctx.save_for_backward(
            *(from_dlpack(positions) for _, _, _, positions, _ in sampled),
            *(from_dlpack(dfeatures) for _, _, _, _, dfeatures in sampled),
            *(None if capsule is None else from_dlpack(capsule) for capsule in dparameters),
        )
        outputs = from_dlpack(loss), from_dlpack(bounds)
        ctx.mark_non_differentiable(outputs[1])
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dloss: Tensor, _dbounds: Tensor) -> tuple[Tensor | None, ...]:
        saved, count = ctx.saved_tensors, len(ctx.grids)
        parts = defaultdict(list)
        for (index, height, width), positions, dfeatures in zip(ctx.grids, saved, saved[count:], strict=False):
            parts[index].append((height, width, _dense(positions), _dense(dfeatures)))
        dmaps = {index: torch.empty(**ctx.like[index]) for index in parts}
        with _host(dloss.device) as host:
            _native.spread_gradients(host, [(to_dlpack(dmaps[index]), parts[index]) for index in parts], _dense(dloss))
        dparameters = [None if each is None else each * dloss for each in saved[2 * count :]]
        return None, None, None, None, *map(dmaps.get, range(len(ctx.like))), *dparameters
