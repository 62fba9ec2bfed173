#!/usr/bin/env python3
"""Times `ifm bench` beside every mode of its peers, one after another, and prints a Markdown table."""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import resnet_peer
import runtime_peer
import torch
import torch._inductor.config
import torch_peer
import views_peer
import vit_peer
from torch_peer import Setup

ROWS = ("paper/bf16", "small/bf16", "large/bf16", "erm/bf16", "paper/fp32", "flow/bf16")
# Read when a process starts. They keep freed memory, which makes PyTorch 1.5 times faster on a CPU.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "2000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
# A CPU's caches favour a few images at a time.
CPU_PIECES = {"predict-256": [32, 8], "dinov2-small": [2, 8], "dinov2-base": [2, 8]}


def modes(row: str, device: str) -> list[Setup]:
    workload, precision = row.split("/")
    predicts = "predict" in workload or workload in vit_peer.WORKLOADS
    upsampling = [False] if predicts or "erm" in workload or workload in views_peer.WORKLOADS else [False, True]
    pieces = CPU_PIECES.get(workload, [0]) if device == "cpu" else [0]
    # Compiled code is also faster in a graph, so it is not timed without one.
    kinds = [(False, False), (False, True), (True, True)] if device == "cuda" else [(False, False), (True, False)]
    setups = [
        Setup(workload, device, precision, upsample, *kind, piece)
        for upsample, kind, piece in product(upsampling, kinds, pieces)
    ]
    if not predicts or device != "cpu":
        return setups
    # ONNX Runtime has no bf16 on these CPUs, and no way to leave AVX-512 unused.
    is_like_for_like = precision == "fp32" and "INFOFLOW_ISA" not in os.environ
    runtimes = ["OpenVINO", "ONNX Runtime"] if is_like_for_like else ["OpenVINO"]
    ways = [(piece, False) for piece in pieces[-1:]] + [(1, True)] * (workload != "predict-1")
    return setups + [
        Setup(workload, device, precision, piece=piece, runtime=runtime, streams=streams)
        for runtime, (piece, streams) in product(runtimes, ways)
    ]


def mode_name(setup: Setup) -> str:
    kind = ("compiled" if setup.compile else "eager") * (setup.runtime == "PyTorch")
    pace = f"{setup.piece} at a time{' on each core' * setup.streams}" * bool(setup.piece)
    return ", ".join(filter(None, [setup.runtime, kind, "graph" * setup.graph, "upsampled" * setup.upsample, pace]))


def measure_afresh(setup: Setup) -> dict[str, float]:
    """Kernels are tuned anew, since the compilations that filled the cache shared the device."""
    makers = {name: peer.make_job for peer in (resnet_peer, views_peer, vit_peer) for name in peer.WORKLOADS}
    measure = torch_peer.measure if setup.runtime == "PyTorch" else runtime_peer.measure
    with torch._inductor.config.patch(autotune_local_cache=False):
        result = measure(setup, makers.get(setup.workload, torch_peer.make_job))
    print(f"{setup.workload} {setup.precision}, {mode_name(setup)}: {result['ms']:.3f} ms", file=sys.stderr)
    return result


def bench(ifm: str, row: str, device: str) -> tuple[str, dict[str, float]]:
    workload, precision = row.split("/")
    flags = ["--workload", workload, "--precision", precision, "--device", device, "--json", "--no-ceilings"]
    report = json.loads(subprocess.check_output([ifm, "bench", *flags]))
    return report["device"], report["workloads"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ifm", default="build/bin/ifm")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rows", nargs="+", default=ROWS, metavar="WORKLOAD/PRECISION")
    parser.add_argument("--jobs", type=int, default=1, help="first compile this many modes at once")
    parser.add_argument("--skip", default="^$", metavar="PATTERN", help="leave out the modes whose names match")
    args = parser.parse_args()
    setups = {
        row: [setup for setup in modes(row, args.device) if not re.search(args.skip, mode_name(setup))]
        for row in args.rows
    }

    os.environ.update(ALLOCATOR)
    processes = multiprocessing.get_context("spawn")
    if args.jobs > 1:
        with ProcessPoolExecutor(args.jobs, processes) as pool:
            list(pool.map(measure_afresh, [setup for row in args.rows for setup in setups[row] if setup.compile]))

    print("| Workload | ifm, ms | The peer's best, ms | Its mode | Speed-up | ifm, MB | The peer, MB |")
    print("|---|---:|---:|---|---:|---:|---:|")
    with ProcessPoolExecutor(1, processes) as pool:
        for row in args.rows:
            theirs = dict(zip(setups[row], pool.map(measure_afresh, setups[row]), strict=True))
            machine, ours = bench(args.ifm, row, args.device)
            for runtime in dict.fromkeys(setup.runtime for setup in theirs):
                best = min((setup for setup in theirs if setup.runtime == runtime), key=lambda each: theirs[each]["ms"])
                memory = f"{theirs[best]['peak_bytes'] / 1e6:.0f}" if "peak_bytes" in theirs[best] else ""
                print(
                    f"| `{best.workload}`, {best.precision} | {ours['ms']:.3f} | {theirs[best]['ms']:.3f} "
                    f"| {mode_name(best)} | {theirs[best]['ms'] / ours['ms']:.2f}x "
                    f"| {ours['peak_bytes'] / 1e6:.0f} | {memory} |",
                    flush=True,
                )
    print(f"\n{machine}, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
