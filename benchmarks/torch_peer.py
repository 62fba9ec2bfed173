#!/usr/bin/env python3
"""The IFM training step in tuned PyTorch: the speed to beat, and the meaning of each term.

    torch_peer.py --workload paper --precision bf16 --compile     # prints one JSON line

A timed step composes a batch, runs forward and backward, and updates the weights. The pixels
are random, because speed does not depend on them.
On a CPU, PyTorch is 1.5 times faster when glibc keeps freed memory, so always compare with
MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000 set.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTHS = (3, 32, 64, 128, 128)
SIDE, TEXTURE_SIDE, SLOPE, IFM_WEIGHT = 32, 300, 0.2, 100.0
# name: (batch size, sampled positions per image and flow; 0 trains without IFM)
WORKLOADS = {"erm": (128, 0), "small": (32, 16), "paper": (128, 16), "large": (1024, 64), "flow": (128, 16)}


class Cnn4(nn.Module):
    """Its state_dict names and layouts are those of a `cnn4` weights file."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(OrderedDict(conv=nn.Conv2d(a, b, 3, padding=1, bias=False), bn=nn.BatchNorm2d(b)))
            for a, b in pairwise(WIDTHS)
        )
        self.head = nn.Linear(WIDTHS[-1] * 4, 10)

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        taps = [x]
        for block in self.blocks:
            taps.append(F.max_pool2d(F.leaky_relu(block(taps[-1]), SLOPE), 2))
        return self.head(taps[-1].flatten(1)), taps


def make_critic(inputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (256, 128, 64):
        layers += [nn.Linear(inputs, width), nn.LeakyReLU(SLOPE)]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, 1))


def rows(maps: Tensor) -> Tensor:
    """[N, C, H, W] -> [N, H*W, C]"""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def pick(maps: Tensor, positions: Tensor) -> Tensor:
    return rows(maps).gather(1, positions[..., None].expand(-1, -1, maps.shape[1]))


def upsampling_matrix(fine: int, coarse: int) -> Tensor:
    """[fine*fine, coarse*coarse] bilinear weights, with half-pixel centres."""
    line = F.interpolate(torch.eye(coarse)[None], size=fine, mode="linear")[0].T.contiguous()
    return torch.kron(line, line)


def jsd_flow(critic: nn.Module, fine: Tensor, coarse: Tensor, positions: Tensor, matrix: Tensor | None) -> Tensor:
    """F for one pair of layers. positions[:, :K] are joint, positions[:, K:] the marginal's."""
    if matrix is None:
        z = pick(F.interpolate(coarse, size=fine.shape[2:], mode="bilinear"), positions)
    else:
        z = matrix[positions] @ rows(coarse)
    return jsd(critic, fine, z, positions)


def jsd(critic: nn.Module, fine: Tensor, z: Tensor, positions: Tensor) -> Tensor:
    x = pick(fine, positions.chunk(2, 1)[0]).to(z.dtype).repeat(1, 2, 1)
    joint, marginal = critic(torch.cat([x, z], 2)).float().chunk(2, 1)
    return 2 * math.log(2) - F.softplus(-joint).mean() - F.softplus(marginal).mean()


class Job(nn.Module):
    digits: Tensor
    labels: Tensor
    textures: Tensor

    def __init__(self, batch: int, samples: int, upsample: bool) -> None:
        super().__init__()
        self.batch, self.samples, self.upsample = batch, samples, upsample
        self.net = Cnn4().to(memory_format=torch.channels_last)
        self.critics = nn.ModuleList(make_critic(a + b) for a, b in pairwise(WIDTHS) if samples)
        self.register_buffer("digits", torch.randint(256, (50_000, SIDE, SIDE), dtype=torch.uint8))
        self.register_buffer("labels", torch.randint(10, (50_000,)))
        self.register_buffer("textures", torch.randint(256, (10, TEXTURE_SIDE, TEXTURE_SIDE, 3), dtype=torch.uint8))
        for level in range(4):
            self.register_buffer(f"matrix{level}", upsampling_matrix(SIDE >> level, SIDE >> level + 1))

    def forward(self) -> Tensor:
        draw = partial(torch.randint, device=self.labels.device)
        index, span = draw(50_000, (self.batch,)), torch.arange(SIDE, device=self.labels.device)
        labels = self.labels[index]
        top, left = (draw(TEXTURE_SIDE - SIDE + 1, (self.batch, 1)) + span for _ in range(2))
        ground = self.textures[labels[:, None, None], top[:, :, None], left[:, None, :]] / 255
        ink = self.digits[index][..., None] / 255
        logits, taps = self.net((2 * (ink + (1 - ink) * ground) - 1).permute(0, 3, 1, 2))
        loss = F.cross_entropy(logits.float(), labels)
        for level, critic in enumerate(self.critics):
            positions = draw((SIDE >> level) ** 2, (self.batch, 2 * self.samples))
            matrix = None if self.upsample else getattr(self, f"matrix{level}")
            loss = loss - IFM_WEIGHT * jsd_flow(critic, taps[level], taps[level + 1], positions, matrix)
        return loss


class FlowJob(nn.Module):
    """One flow by itself, from block 1 to block 2."""

    matrix: Tensor

    def __init__(self, batch: int, samples: int, upsample: bool) -> None:
        super().__init__()
        self.batch, self.samples, self.upsample = batch, samples, upsample
        self.critic = make_critic(32 + 64)
        self.fine = nn.Parameter(torch.randn(batch, 16, 16, 32).permute(0, 3, 1, 2))
        self.coarse = nn.Parameter(torch.randn(batch, 8, 8, 64).permute(0, 3, 1, 2))
        self.register_buffer("matrix", upsampling_matrix(16, 8))

    def forward(self) -> Tensor:
        positions = torch.randint(256, (self.batch, 2 * self.samples), device=self.fine.device)
        return jsd_flow(self.critic, self.fine, self.coarse, positions, None if self.upsample else self.matrix)


@dataclass(frozen=True)
class Setup:
    workload: str = "paper"
    device: str = "cpu"
    precision: str = "bf16"
    upsample: bool = False
    compile: bool = False
    graph: bool = False
    piece: int = 0  # prediction takes this many images at a time; 0 for all
    runtime: str = "PyTorch"
    streams: bool = False  # another runtime gives each core its own pieces


def make_optimizers(net: nn.Module, critics: nn.ModuleList, cuda: bool) -> list[torch.optim.Optimizer]:
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, weight_decay=5e-4, fused=cuda)
    ]
    if critics:
        optimizers.append(torch.optim.Adam(critics.parameters(), lr=1e-3, fused=True, capturable=cuda))
    return optimizers


def make_job(setup: Setup) -> tuple[nn.Module, list[torch.optim.Optimizer]]:
    cuda = setup.device == "cuda"
    if setup.workload == "flow":
        flow = FlowJob(*WORKLOADS["flow"], setup.upsample).to(setup.device)
        if setup.precision == "bf16":
            flow.fine.data, flow.coarse.data = flow.fine.data.bfloat16(), flow.coarse.data.bfloat16()
        return flow, []
    job = Job(*WORKLOADS[setup.workload], setup.upsample).to(setup.device)
    return job, make_optimizers(job.net, job.critics, cuda)


def synchronize(cuda: bool) -> None:
    if cuda:
        torch.cuda.synchronize()


def temporary_bytes(step: Callable[[], None], cuda: bool) -> int:
    """The most that a step allocates beyond what it starts with."""
    if cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    with tempfile.NamedTemporaryFile(suffix=".json") as trace:
        profile.export_chrome_trace(trace.name)
        events = json.loads(Path(trace.name).read_text())["traceEvents"]
    changes = sorted((event["ts"], event["args"]["Bytes"]) for event in events if event.get("name") == "[memory]")
    return int(max(accumulate(size for _, size in changes)))


def median_ms(run: Callable[[], None], cuda: bool, round_seconds: float) -> float:
    def time_steps(steps: int) -> float:
        synchronize(cuda)
        start = time.perf_counter()
        for _ in range(steps):
            run()
        synchronize(cuda)
        return (time.perf_counter() - start) / steps

    once = time_steps(1)
    if once > round_seconds:
        return statistics.median([once, time_steps(1), time_steps(1)]) * 1e3
    steps = int(round_seconds / time_steps(3)) + 1
    return statistics.median(time_steps(steps) for _ in range(5)) * 1e3


def measure(setup: Setup, make: Callable[[Setup], tuple[nn.Module, list]] = make_job) -> dict[str, float]:
    """The time of a step, and its peak memory without the data set. As in ifm, one piece stands for each of them."""
    cuda = setup.device == "cuda"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.compiler.reset()
    job, optimizers = make(setup)
    loss = torch.compile(job, dynamic=False, options={"freezing": not job.training}) if setup.compile else job
    autocast = partial(torch.autocast, setup.device, torch.bfloat16, setup.precision == "bf16", cache_enabled=False)

    def step() -> None:
        if not job.training:
            with torch.no_grad(), autocast():
                loss()
            return
        job.zero_grad()
        with autocast():
            value = loss()
        value.backward()
        for optimizer in optimizers:
            optimizer.step()

    # A graph's warm-up must not be on the default stream.
    synchronize(cuda)
    with torch.cuda.stream(torch.cuda.Stream()) if cuda else nullcontext():
        for _ in range(3 if cuda else 1):
            step()
        job.zero_grad()
        peak_bytes = temporary_bytes(step, cuda)
    synchronize(cuda)
    moments = [value for optimizer in optimizers for state in optimizer.state.values() for value in state.values()]
    peak_bytes += sum(tensor.nbytes for tensor in [*job.parameters(), *moments])

    run = step
    if setup.graph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        run = graph.replay
    ms = median_ms(run, cuda, 0.05 if cuda else 0.2) * (1 if job.training else job.pieces)
    if not all(p.isfinite().all() for p in job.parameters()):
        raise RuntimeError("training diverged, so the timing is void")
    return {"ms": ms, "peak_bytes": peak_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workload", choices=WORKLOADS, default="paper")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="bf16")
    parser.add_argument("--upsample", action="store_true", help="materialise the upsampled maps, as the paper does")
    parser.add_argument("--compile", action="store_true", help="torch.compile")
    parser.add_argument("--graph", action="store_true", help="replay the whole step as one CUDA graph")
    args = vars(parser.parse_args())
    print(json.dumps({**args, "torch": torch.__version__, **measure(Setup(**args))}))


if __name__ == "__main__":
    main()
