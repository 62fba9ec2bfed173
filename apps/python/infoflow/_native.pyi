"""The compiled module. It is private: the rest of the package checks and converts what it is given."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Capsule: TypeAlias = Any  # of DLPack

CRITIC_SLOPE: float

class FlowOptions:
    objective: str
    samples: int
    critic: list[int]
    reach: float
    marginals_from_other_images: bool
    def __init__(self) -> None: ...
    def check(self) -> None: ...

class Host:
    def __init__(self, threads: int, stream: int, allocate: Callable[[int], _Capsule]) -> None: ...

def evaluate_flows(
    host: Host,
    options: FlowOptions,
    weights: Sequence[float],
    maps: Sequence[tuple[_Capsule, bool]],
    parameters: Sequence[tuple[_Capsule, bool]],
    seed: _Capsule,
    in_bf16: bool,
    /,
) -> tuple[_Capsule, _Capsule, list[tuple[int, int, int, _Capsule, _Capsule]], list[_Capsule | None]]: ...
def spread_gradients(
    host: Host, dmaps: Sequence[tuple[_Capsule, Sequence[tuple[int, int, _Capsule, _Capsule]]]], scale: _Capsule, /
) -> None: ...

class LoadedRun:
    def __init__(
        self, folder: str | os.PathLike[str], weights: str, head: str, machine: Mapping[str, str], /
    ) -> None: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def weights(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def embedding_size(self) -> int: ...
    def predict_files(
        self, files: Sequence[Path], probabilities: NDArray[np.float64], embeddings: NDArray[np.float32], /
    ) -> list[str]: ...
    def predict_pixels(
        self,
        arrays: Sequence[NDArray[np.uint8]],
        probabilities: NDArray[np.float64],
        embeddings: NDArray[np.float32],
        /,
    ) -> None: ...

def images_under(folder: Path, /) -> list[Path]: ...
