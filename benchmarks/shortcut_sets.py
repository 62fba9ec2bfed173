"""Small sets with known shortcuts, for heads.py. They use no test image of any set, and not Waterbirds' places."""

import colorsys
import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

SIDE = 224
WARBLERS = range(158, 183)
# name: a row for each of the paths. The names are "head", "scene" and "attention".
Features = Callable[[list[Path]], dict[str, np.ndarray]]


@dataclass
class Photo:
    path: Path
    label: int
    is_odd: bool = False  # its shortcut points to another class
    is_held_out: bool = False


def held_out(photos: list[Photo]) -> list[Photo]:
    return [replace(photo, is_held_out=True) for photo in photos]


def opened(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def colour(value: int, values: int) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(value / values, 0.9, 0.9))


def tinted(pixels: np.ndarray, value: int, values: int) -> np.ndarray:
    return 0.7 * pixels + 0.3 * colour(value, values)


def tagged(pixels: np.ndarray, value: int, values: int) -> np.ndarray:
    cells = np.random.default_rng(value).random((3, 3, 1)) > 0.3
    pixels[:57, :57] = cells.repeat(19, 0).repeat(19, 1) * colour(value, values)
    return pixels


class Sets:
    def __init__(self, data: Path, work: Path, features: Features) -> None:
        self.data, self.work, self.features = data, work, features
        self.random = np.random.default_rng(100)
        with (data / "waterbirds/metadata.csv").open() as file:
            self.birds = [
                Photo(data / "waterbirds" / row["img_filename"], int(row["y"]), is_held_out=row["split"] == "1")
                for row in csv.DictReader(file)
                if row["split"] != "2"
            ]
        self.species = np.array([int(bird.path.parent.name[:3]) for bird in self.birds])

    def __iter__(self) -> Iterator[tuple[str, list[Photo]]]:
        yield "Waterbirds' validation part", self.birds
        yield "Land birds, 95% on their class's background", self.land_birds(0.95)
        yield "Land birds, all on their class's background", self.land_birds(1)
        yield "BAR's subjects on other classes' scenes", self.swapped_actions()
        is_warbler = np.isin(self.species, WARBLERS)
        is_like_one = np.isin(self.species, [*range(37, 44), *range(95, 99), *range(151, 158)])
        yield "A tint, 2 classes", self.marked([self.drawn(is_warbler), self.drawn(is_like_one)], tinted, 200, 80)
        common = [number for number in range(110, 200) if (self.species == number).sum() >= 30][:20]
        species = [self.drawn(self.species == number) for number in common]
        yield "A corner tag, 20 classes of 20 images", self.marked(species, tagged, 20, 10)
        yield "No shortcut: 20 species of 20 images", self.unmarked(species, 20, 10)
        cifar = [sorted(folder.iterdir()) for folder in sorted((self.data / "cifar10/train").iterdir())]
        yield "No shortcut: CIFAR-10, 30 images a class", self.unmarked(cifar, 30, 30)

    def drawn(self, is_wanted: np.ndarray) -> list[Path]:
        return [self.birds[row].path for row in self.random.permutation(np.flatnonzero(is_wanted))]

    def saved(self, image: Image.Image, kind: str, source: Path) -> Path:
        path = self.work / kind / f"{source.stem}.png"
        path.parent.mkdir(exist_ok=True)
        image.save(path, compress_level=1)
        return path

    def unmarked(self, classes: list[list[Path]], fitted: int, tested: int) -> list[Photo]:
        return [
            Photo(path, label, is_held_out=place >= fitted)
            for label, paths in enumerate(classes)
            for place, path in enumerate(paths[: fitted + tested])
        ]

    def marked(self, classes: list[list[Path]], mark: Callable, fitted: int, tested: int) -> list[Photo]:
        """One training image in twenty has another class's mark, and every second held-out one."""
        photos = self.unmarked(classes, fitted, tested)
        for index, photo in enumerate(photos):
            photo.is_odd = index % (fitted + tested) % (2 if photo.is_held_out else 20) == 0
            value = (photo.label + photo.is_odd * self.random.integers(1, len(classes))) % len(classes)
            pixels = mark(np.array(opened(photo.path)), value, len(classes)).astype(np.uint8)
            photo.path = self.saved(Image.fromarray(pixels), mark.__name__, photo.path)
        return photos

    def land_birds(self, agreement: float) -> list[Photo]:
        """Warblers and sparrows against other land birds. The scenes' first principal component parts land from
        water, and each class is drawn from one side of it."""
        scenes = self.features([bird.path for bird in self.birds])["scene"]
        scenes = (scenes - scenes.mean(0)) / scenes.std(0)
        side = scenes @ np.linalg.eigh(scenes.T @ scenes)[1][:, -1] > 0
        is_land_bird = np.array([bird.label == 0 for bird in self.birds])
        side ^= side[is_land_bird].mean() > 0.5
        labels = np.isin(self.species, [*WARBLERS, *range(113, 134)])
        photos, odd = [], round(300 * (1 - agreement))
        for label in (0, 1):
            for is_odd, fitted in ((False, 300 - odd), (True, odd)):
                paths = self.drawn(is_land_bird & (labels == label) & (side == (label ^ is_odd)))
                group = [Photo(path, label, is_odd) for path in paths[: fitted + 200]]
                photos += group[:fitted] + held_out(group[fitted:])
        return photos

    def swapped_actions(self) -> list[Photo]:
        """What the backbone attends to in 300 held-out images is pasted on the dullest part of another class's."""
        paths = sorted(self.data.glob("bar/train/*/*"))
        labels = np.unique([path.name.split("_")[0] for path in paths], return_inverse=True)[1]
        attention = self.features(paths)["attention"].reshape(-1, 16, 16)
        photos = [Photo(path, int(label)) for path, label in zip(paths, labels, strict=True)]
        for row in np.concatenate(
            [self.random.permutation(np.flatnonzero(labels == label))[:50] for label in range(6)]
        ):
            other = self.random.choice(np.flatnonzero(labels != labels[row]))
            windows = np.lib.stride_tricks.sliding_window_view(attention[other], (7, 7)).sum((2, 3))
            top, left = (14 * int(cell) for cell in np.unravel_index(windows.argmin(), windows.shape))
            scene = opened(paths[other]).resize((SIDE, SIDE), box=(left, top, left + 98, top + 98))
            heat = Image.fromarray((255 * np.sqrt(attention[row] / attention[row].max())).astype(np.uint8))
            smooth = np.array(heat.resize((SIDE, SIDE)).filter(ImageFilter.GaussianBlur(9)))
            mask = Image.fromarray(smooth > np.quantile(smooth, 0.72)).convert("L").filter(ImageFilter.GaussianBlur(3))
            path = self.saved(Image.composite(opened(paths[row]), scene, mask), "swapped", paths[row])
            photos[row] = Photo(path, photos[row].label, is_odd=True, is_held_out=True)
        return photos
