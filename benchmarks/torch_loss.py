#!/usr/bin/env python3
"""Times infoflow.torch's loss, forward and backward, against each way to write it in plain PyTorch.

Prints a table's row for each set of maps, layout and type. Run it with glibc keeping freed memory, which helps
PyTorch more than it does us: MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import torch
from plain_flow import WAYS, PlainFlow
from torch import Tensor

from infoflow.torch import InformationFlow

# The batch, and the channels and side of each map. A map of three channels is the input, and needs no gradient.
MAPS = {
    "cnn4": (128, [(3, 32), (32, 16), (64, 8), (128, 4), (128, 2)]),
    "resnet18": (32, [(64, 112), (64, 56), (128, 28), (256, 14), (512, 7)]),
}
LAYOUTS = {"nchw": torch.contiguous_format, "channels_last": torch.channels_last}
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
MODES = ("eager", "compiled")
ROUNDS = 7


def make_maps(name: str, layout: str, precision: str, device: str) -> list[Tensor]:
    batch, shapes = MAPS[name]
    maps = [torch.randn(batch, channels, side, side, device=device) for channels, side in shapes]
    return [x.to(TYPES[precision], memory_format=LAYOUTS[layout]).requires_grad_(x.shape[1] > 3) for x in maps]


def step(loss: Callable[[list[Tensor]], Tensor], maps: list[Tensor], leaves: list[Tensor]) -> None:
    with torch.autocast(maps[0].device.type, torch.bfloat16, enabled=maps[0].dtype == torch.bfloat16):
        value = loss(maps)
    torch.autograd.grad(value, leaves)


def seconds_each(run: Callable[[], None], steps: int, device: str) -> float:
    torch.get_device_module(device).synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        run()
    torch.get_device_module(device).synchronize()
    return (time.perf_counter() - start) / steps


def median_ms(runs: dict[str, Callable[[], None]], device: str) -> dict[str, float]:
    """The rounds take turns, so that a busy moment slows all alike."""
    for run in runs.values():
        seconds_each(run, 2, device)
    steps = {name: int(0.03 / seconds_each(run, 1, device)) + 1 for name, run in runs.items()}
    rounds = [{name: seconds_each(run, steps[name], device) for name, run in runs.items()} for _ in range(ROUNDS)]
    return {name: 1e3 * statistics.median(each[name] for each in rounds) for name in runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag, choices in [("maps", MAPS), ("layouts", LAYOUTS), ("types", TYPES), ("ways", WAYS), ("modes", MODES)]:
        parser.add_argument(f"--{flag}", nargs="*", choices=choices, default=list(choices))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    args = parser.parse_args()
    for name, layout, precision in product(args.maps, args.layouts, args.types):
        torch.compiler.reset()
        maps = make_maps(name, layout, precision, args.device)
        flow = InformationFlow([x.shape[1] for x in maps], reach=0.03).to(args.device)
        losses: dict[str, Callable[[list[Tensor]], Tensor]] = {"ours": flow}
        for way, mode in product(args.ways, args.modes):
            plain = PlainFlow(flow.critics, flow.samples, flow.reach, way)
            losses[f"{way} {mode}"] = torch.compile(plain, dynamic=False) if mode == "compiled" else plain
        leaves = [x for x in [*maps, *flow.parameters()] if x.requires_grad]
        times = median_ms({key: partial(step, loss, maps, leaves) for key, loss in losses.items()}, args.device)
        ours = times.pop("ours")
        theirs = ", ".join(f"{key} {ms:.2f} ms" for key, ms in times.items())
        gain = min(times.values(), default=ours) / ours
        print(f"| {name} | {layout} | {precision} | {ours:.2f} ms | {theirs} | {gain:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
