#!/usr/bin/env python3
"""An exported model in ONNX Runtime, beside torch.onnx.export's graph of the same network.

    onnx_peer.py MODEL.onnx...     # prints a table of milliseconds

A model is a ResNet, resnet9 or DINOv2 of its own width and depth. PyTorch's graph has random weights, takes the
normalised square, and is kept as MODEL.torch.onnx. Pillow resizes for it.
Needs onnxruntime, onnxscript, torch, torchvision, transformers and Pillow.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

ROUNDS, ROUND_SECONDS = 5, 0.08
# Images in a batch, and their height and width. None is the network's own size.
WORKLOADS = [(1, None), (8, None), (1, (375, 500)), (1, (3000, 4000))]


def export_from_torch(name: str, side: int, classes: int, file: Path) -> None:
    import torch
    from resnet9_peer import ResNet9
    from resnet_peer import make_resnet
    from transformers import Dinov2Config, Dinov2ForImageClassification

    if name.startswith("dinov2"):
        width = {"dinov2-small": 384, "dinov2-base": 768}[name]
        config = Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=side, num_labels=classes)
        net = Dinov2ForImageClassification(config)
    else:
        net = ResNet9(classes) if name == "resnet9" else make_resnet(name, classes)
    with torch.no_grad():
        for parameter in net.parameters():  # or the exporter would drop the biases of zero and the scales of one
            parameter += 0.01 * torch.randn_like(parameter)
    example, free = torch.zeros(2, 3, side, side), {0: torch.export.Dim("batch")}
    torch.onnx.export(
        net.eval(), (example,), file, input_names=["image"], dynamic_shapes=[free], external_data=False, verbose=False
    )


def median_ms(*runs: Callable[[], object]) -> list[float]:
    """They take turns, so that the machine's moods fall on all alike."""

    def one_round(run: Callable[[], object]) -> float:
        start, count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < ROUND_SECONDS:
            run()
            count += 1
        return 1000 * seconds / count

    rounds = [[one_round(run) for run in runs] for _ in range(1 + ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def compare(file: Path, threads: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or the idle session would hold a core
    ours = onnxruntime.InferenceSession(file, options)
    metadata = ours.get_modelmeta().custom_metadata_map
    name, side, peer_file = metadata["model"], int(metadata["resize"]), file.with_suffix(".torch.onnx")
    if not peer_file.exists():
        export_from_torch(name, side, ours.get_outputs()[0].shape[1], peer_file)
    theirs = onnxruntime.InferenceSession(peer_file, options)

    def time_both(batch: int, size: tuple[int, int]) -> list[float]:
        random = np.random.default_rng(0)
        pixels = random.integers(0, 256, (batch, *size, 3), np.uint8)
        square, image = random.standard_normal((batch, 3, side, side), np.float32), Image.fromarray(pixels[0])

        def peer() -> None:
            if size != (side, side):
                image.resize((side, side), Image.Resampling.BILINEAR)
            theirs.run(None, {"image": square})

        return median_ms(lambda: ours.run(None, {"image": pixels}), peer)

    for batch, size in WORKLOADS:
        height, width = size or (side, side)
        own_ms, peer_ms = time_both(batch, (height, width))
        print(f"| `{name}` | {batch} of {width}x{height} | {own_ms:.2f} | {peer_ms:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    print("| Model | Images | ifm's graph | PyTorch's graph |\n|---|---|---:|---:|")
    for file in arguments.models:
        compare(file, arguments.threads)


if __name__ == "__main__":
    main()
