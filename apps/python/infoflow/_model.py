"""A trained run's predictions and embeddings."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from infoflow import _native

Pixels: TypeAlias = NDArray[np.uint8]
Source: TypeAlias = str | os.PathLike[str] | Pixels
Images: TypeAlias = Source | Iterable[Source]

_ERRORS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry or row for each image, in the order in which they were given."""

    labels: list[str]
    """The likeliest class."""
    probabilities: NDArray[np.float64]
    """[images, classes], in the order of `Model.classes`."""
    embeddings: NDArray[np.float32]
    """[images, Model.embedding_size]: the features that the model's head reads."""
    paths: list[Path | None]
    """The file, or None for an array."""


class Model:
    """A run's weights and preprocessing, as `load` gives them. Threads may share one, and take turns."""

    def __init__(self, run: str | os.PathLike[str], weights: str, head: str, machine: dict[str, str]) -> None:
        self._run = _native.LoadedRun(os.fspath(run), weights, head, machine)

    @property
    def classes(self) -> list[str]:
        return self._run.classes

    @property
    def weights(self) -> str:
        """Which of the run's weights these are, such as "best-accuracy"."""
        return self._run.weights

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:I"."""
        return self._run.device

    @property
    def embedding_size(self) -> int:
        return self._run.embedding_size

    def predict(self, images: Images) -> Predictions:
        """Classifies files, folders of them, or uint8 arrays of any size.

        An array is RGB of [height, width, 3], grey of [height, width], or a batch of [images, height, width, 3].
        Raises OSError if a file cannot be read.
        """
        found = list(_each_image(images))
        classes = self.classes
        probabilities = np.empty((len(found), len(classes)), np.float64)
        embeddings = np.empty((len(found), self.embedding_size), np.float32)
        files = [image for image in found if isinstance(image, Path)]
        arrays = [image for image in found if not isinstance(image, Path)]
        if files and arrays:
            raise TypeError("give either paths or arrays in one call, and not both")
        if arrays:
            self._run.predict_pixels(arrays, probabilities, embeddings)
        elif errors := self._run.predict_files(files, probabilities, embeddings):
            raise OSError(
                f"{len(errors)} of {len(files)} images could not be read: " + "; ".join(errors[:_ERRORS_SHOWN])
            )
        return Predictions(
            labels=[classes[index] for index in probabilities.argmax(axis=1)],
            probabilities=probabilities,
            embeddings=embeddings,
            paths=[image if isinstance(image, Path) else None for image in found],
        )

    def embed(self, images: Images) -> NDArray[np.float32]:
        """The `embeddings` of `predict`."""
        return self.predict(images).embeddings

    def __repr__(self) -> str:
        return f"<infoflow.Model: {len(self.classes)} classes, weights {self.weights!r}, on {self.device}>"


def load(
    run: str | os.PathLike[str],
    *,
    weights: str | None = None,
    head: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> Model:
    """Opens the folder of a run. The options and their defaults are those of `ifm predict`.

    `head="texture"` stands for its `--texture-head`, and likewise for the other second heads.
    """
    machine = {"device": device, "precision": precision, "threads": threads}
    chosen = {name: str(value) for name, value in machine.items() if value is not None}
    return Model(run, weights or "", head or "", chosen)


def _each_image(images: Images) -> Iterator[Path | Pixels]:
    is_one = isinstance(images, str | bytes | os.PathLike | np.ndarray) or not isinstance(images, Iterable)
    sources: Iterable[object] = [images] if is_one else images  # type: ignore[assignment]
    for source in sources:
        if isinstance(source, np.ndarray) and source.dtype.kind in "UO" and source.ndim == 1:  # of paths
            yield from _each_image(source.tolist())
        elif isinstance(source, np.ndarray):
            yield from _as_rgb(source)
        elif isinstance(source, str | os.PathLike):
            yield from _files_of(Path(source))
        else:
            raise TypeError(f"an image must be a path or a NumPy array, not {type(source).__name__}")


def _files_of(path: Path) -> list[Path]:
    if "\0" in str(path):
        raise ValueError(f"a path cannot have a null character: {str(path)!r}")
    files = _native.images_under(path) if path.is_dir() else [path]
    if not files:
        raise OSError(f"{path} has no images")
    return files


def _as_rgb(array: Pixels) -> list[Pixels]:
    if array.dtype != np.uint8:
        raise TypeError(f"an image must be an array of uint8, from 0 to 255, and not of {array.dtype}")
    rgb = np.stack([array] * 3, axis=-1) if array.ndim == 2 else array
    if rgb.ndim not in (3, 4) or rgb.shape[-1] != 3 or 0 in rgb.shape[-3:]:
        raise ValueError(
            "an array must be [height, width, 3], [height, width] or [images, height, width, 3], "
            f"with at least one pixel, and not {list(array.shape)}"
        )
    return [np.ascontiguousarray(image) for image in (rgb if rgb.ndim == 4 else [rgb])]
