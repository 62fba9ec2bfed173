#!/usr/bin/env python3
"""Times `ifm bench` beside every mode of the PyTorch peer, one after another, and prints a Markdown table."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import resnet_peer
import torch
import torch._inductor.config
import vit_peer
from torch_peer import Setup, make_job, measure

ROWS = ("paper/bf16", "small/bf16", "large/bf16", "erm/bf16", "paper/fp32", "flow/bf16")
# Read when a process starts. They keep freed memory, which makes PyTorch 1.5 times faster on a CPU.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "2000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


def modes(row: str, device: str) -> list[Setup]:
    workload, precision = row.split("/")
    has_flows = not ("erm" in workload or "predict" in workload or workload in vit_peer.WORKLOADS)
    upsampling = [False, True] if has_flows else [False]
    # A CPU's caches favour a few images at a time.
    pieces = [0, 8] if workload == "predict-256" and device == "cpu" else [0]
    # Compiled code is also faster in a graph, so it is not timed without one.
    kinds = [(False, False), (False, True), (True, True)] if device == "cuda" else [(False, False), (True, False)]
    return [
        Setup(workload, device, precision, upsample, *kind, piece)
        for upsample, kind, piece in product(upsampling, kinds, pieces)
    ]


def mode_name(setup: Setup) -> str:
    words = ["compiled" if setup.compile else "eager", "graph" * setup.graph, "upsampled" * setup.upsample]
    return ", ".join(filter(None, [*words, f"{setup.piece} at a time" * bool(setup.piece)]))


def measure_afresh(setup: Setup) -> dict[str, float]:
    """Kernels are tuned anew, since the compilations that filled the cache shared the device."""
    makers = {name: peer.make_job for peer in (resnet_peer, vit_peer) for name in peer.WORKLOADS}
    with torch._inductor.config.patch(autotune_local_cache=False):
        result = measure(setup, makers.get(setup.workload, make_job))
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
    args = parser.parse_args()

    os.environ.update(ALLOCATOR)
    processes = multiprocessing.get_context("spawn")
    if args.jobs > 1:
        with ProcessPoolExecutor(args.jobs, processes) as pool:
            list(
                pool.map(
                    measure_afresh, [mode for row in args.rows for mode in modes(row, args.device) if mode.compile]
                )
            )

    print("| Workload | ifm, ms | PyTorch's best, ms | Its mode | Speed-up | Over eager | ifm, MB | PyTorch, MB |")
    print("|---|---:|---:|---|---:|---:|---:|---:|")
    with ProcessPoolExecutor(1, processes) as pool:
        for row in args.rows:
            setups = modes(row, args.device)
            theirs = dict(zip(setups, pool.map(measure_afresh, setups), strict=True))
            machine, ours = bench(args.ifm, row, args.device)
            best = min(theirs, key=lambda setup: theirs[setup]["ms"])
            eager = min(result["ms"] for setup, result in theirs.items() if not setup.compile and not setup.graph)
            print(
                f"| `{best.workload}`, {best.precision} | {ours['ms']:.3f} | {theirs[best]['ms']:.3f} "
                f"| {mode_name(best)} | {theirs[best]['ms'] / ours['ms']:.2f}x | {eager / ours['ms']:.1f}x "
                f"| {ours['peak_bytes'] / 1e6:.0f} | {theirs[best]['peak_bytes'] / 1e6:.0f} |",
                flush=True,
            )
    print(f"\n{machine}, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
