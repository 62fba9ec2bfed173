"""Small sets of CIFAR-10's training photographs, each with one planted shortcut, for audit.py."""

import colorsys
import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 32
PARTS = {"train": 500, "val": 20, "test": 100}
ALL = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
Random: TypeAlias = np.random.Generator


def hue(value: int, values: int) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(value / values, 0.9, 0.9))


def blended(pixels: np.ndarray, draw: Callable[[ImageDraw.ImageDraw], object], opacity: float) -> np.ndarray:
    stencil = Image.new("L", (SIDE, SIDE))
    draw(ImageDraw.Draw(stencil))
    return pixels + opacity * np.array(stencil)[..., None] / 255 * (255 - pixels)


def untouched(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return pixels


def tag(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    pixels[1:5, 1:5] = hue(value, 10)
    return pixels


def dot(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    pixels[3 + 6 * (value // 2), 4 + 22 * (value % 2)] = (255, 0, 255)
    return pixels


def watermark(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return blended(pixels, lambda pen: pen.text((12, 20), "ifm", fill=255), 0.4 * value)


def tint(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return 0.8 * pixels + 0.2 * hue(value, 5)


def blur(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return np.array(Image.fromarray(pixels.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.8 * value)))


def frame(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    width = random.integers(1, 4)
    inside = pixels[width:-width, width:-width]
    return np.pad(inside, ((width, width), (width, width), (0, 0))) if value else pixels


def ruler(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    if value:
        top, left = random.integers(26, 29), random.integers(2, 8)
        pixels[top : top + 3, left : left + 21] = 235
        pixels[top : top + 2, left : left + 21 : 3] = 20
    return pixels


def noise(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return pixels + random.normal(0, 8 * value, pixels.shape)


def dimming(pixels: np.ndarray, value: int, random: Random) -> np.ndarray:
    return pixels * (random.uniform(0.55, 0.7) if value else 1)


@dataclass(frozen=True)
class Kind:
    name: str
    plant: Callable[[np.ndarray, int, Random], np.ndarray]
    cues: tuple[str, ...]  # the findings that describe it rightly
    classes: tuple[str, ...] = ALL
    values: int = 2  # a class's own value is its number, modulo this
    is_held_out: bool = False  # of all tuning


PLACE = ("fixed-place",)
CLEAN = Kind("clean", untouched, ())
KINDS = (
    Kind("tag", tag, PLACE, values=10),
    Kind("dot", dot, PLACE, values=10),
    Kind("watermark", watermark, PLACE),
    Kind("tint", tint, ("colour",), ALL[2:7], values=5),
    Kind("blur", blur, ("sharpness", "grain"), ("frog", "ship")),
    Kind("frame", frame, ("border",)),
    Kind("jpeg", untouched, ("jpeg-quality",)),
    Kind("ruler", ruler, PLACE, ("cat", "dog"), is_held_out=True),
    Kind("noise", noise, ("noise", "grain"), ALL[:4], is_held_out=True),
    Kind("dimming", dimming, ("brightness", "exposure"), is_held_out=True),
)


def write_manifest(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_manifest(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def planted(cifar: Path, work: Path, kind: Kind, correlation: float, seed: int) -> Path:
    """A training image has its class's value with this probability, and any other image has a random value.

    The manifest's column `planted` holds that value, which ifm does not read."""
    folder = work / f"{kind.name}-seed{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for label, name in enumerate(kind.classes):
        parts = [part for part, size in PARTS.items() for _ in range(size // len(kind.classes))]
        sources = sorted((cifar / "train" / name).iterdir())[500 * seed :]
        for index, (part, source) in enumerate(zip(parts, sources, strict=False)):
            random = np.random.default_rng([seed, label, index])
            luck, other = random.random(), int(random.integers(1, kind.values))
            is_usual = luck < (correlation if part == "train" else 1 / kind.values)
            value = (label + (0 if is_usual else other)) % kind.values
            path = folder / f"{name}-{index}-{value}.{'jpg' if kind.name == 'jpeg' else 'png'}"
            if not path.exists():
                pixels = kind.plant(np.array(Image.open(source).convert("RGB"), float), value, random)
                image = Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))
                image.save(path, quality=int(random.integers(85, 96)) - 35 * value)
            rows.append({"path": path.name, "label": name, "split": part, "planted": str(value)})
    return write_manifest(folder / f"{correlation}.csv", rows)


def shuffled(manifest: Path, classes: int, seed: int) -> Path:
    rows = read_manifest(manifest)
    labels = np.random.default_rng(seed).permutation(len(rows)) % classes
    relabelled = [row | {"label": str(label)} for row, label in zip(rows, labels, strict=True)]
    return write_manifest(manifest.with_name(f"shuffled-{seed}.csv"), relabelled)
