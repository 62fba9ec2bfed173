"""The prediction peers, exported to ONNX and run on a CPU by ONNX Runtime or OpenVINO."""

import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch_peer import Setup, median_ms

CORES = len(os.sched_getaffinity(0))


class WithInput(nn.Module):
    """A job's pixels would otherwise be exported as a constant, and folded away."""

    def __init__(self, job: nn.Module) -> None:
        super().__init__()
        self.job = job

    def forward(self, pixels: Tensor) -> Tensor:
        self.job.pixels = pixels
        return self.job()


def export(job: nn.Module) -> tuple[bytes, np.ndarray]:
    pixels = job.pixels
    del job.pixels
    file = io.BytesIO()
    torch.onnx.export(WithInput(job).eval(), (pixels,), file, input_names=["pixels"], dynamo=False)
    return file.getvalue(), pixels.numpy()


def onnx_runtime(setup: Setup, model: bytes, pixels: np.ndarray) -> list[Callable[[], object]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if setup.streams else CORES
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return [lambda: session.run(None, {"pixels": pixels})] * (CORES if setup.streams else 1)


def open_vino(setup: Setup, model: bytes, pixels: np.ndarray) -> list[Callable[[], object]]:
    import openvino

    core = openvino.Core()
    streams = CORES if setup.streams else 1
    options = {"INFERENCE_PRECISION_HINT": setup.precision.replace("fp", "f"), "NUM_STREAMS": str(streams)}
    compiled = core.compile_model(core.read_model(model), "CPU", options)
    requests = [compiled.create_infer_request() for _ in range(streams)]
    return [partial(request.infer, [pixels], share_inputs=True) for request in requests]


RUNTIMES = {"ONNX Runtime": onnx_runtime, "OpenVINO": open_vino}


def measure(setup: Setup, make: Callable[[Setup], tuple[nn.Module, list]]) -> dict[str, float]:
    """With `streams`, each core takes pieces of its own."""
    job, _ = make(replace(setup, precision="fp32"))
    streams = RUNTIMES[setup.runtime](setup, *export(job))
    repeats = 4 if setup.streams else 1  # so that a core seldom waits for the other

    def run_stream(stream: Callable[[], object]) -> None:
        for _ in range(repeats):
            stream()

    with ThreadPoolExecutor(len(streams)) as pool:

        def run() -> None:
            list((pool.map if setup.streams else map)(run_stream, streams))

        run()
        return {"ms": median_ms(run, False, 0.2) * job.pieces / (repeats * len(streams))}
