#!/usr/bin/env python3
"""compare_onnx.py BIN [RUN IMAGES]: exported models in ONNX Runtime, on what Pillow has read, against ifm predict.

Without a run and a folder of images, it trains a tiny model of each family, and draws its own.
Needs onnx, onnxruntime, numpy and Pillow.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image, ImageOps

FIXTURES = Path(__file__).parents[1] / "fixtures"
CLASSES = ["007", 'a "quoted", one', "mésange"]
# Height and width: the networks' own, then enlarged, shrunk a lot, very wide and very tall.
SIZES = [
    (28, 28),
    (32, 32),
    (40, 40),
    (1, 1),
    (5, 9),
    (33, 47),
    (96, 96),
    (750, 1001),
    (12, 900),
    (1100, 21),
    (301, 90),
]
STEPS = "--init none --freeze none --steps 4 --batch 8 --validations 1 --flip false --learning-rate 0.003 --width 8"
CNN = f"{STEPS} --method erm --size 32"
VIT = "--model dinov2-small --init none --width 24 --depth 2 --size 70"
LARGEST_ERROR = 2e-4
# One sample in 50,000 lands on the other side of a half, since the sums are in floats and have another order.
LARGEST_ERROR_OF_CENTRE = 5e-3
ALL_IMAGES_DIFFER_BY = 2e-2  # or a graph that ignored them could pass


@dataclass
class Case:
    name: str
    flags: str
    weights: tuple[str, ...] = ("last",)
    mode: str = "RGB"


CASES = [
    Case("cnn4", f"{STEPS} --method dual --size 32", ("best-accuracy", "last.texture-head")),
    Case("centre", f"{CNN} --fit centre --crop 0.8"),
    Case("grey", f"{CNN} --crop 0.8", mode="L"),
    Case("narrow", CNN, mode="I;16"),
    *(Case(name, f"{CNN} --model {name}") for name in ("resnet9", "resnet18-small", "resnet50", "vgg11")),
    Case("fi-revnet", f"{CNN} --model fi-revnet"),
    Case("subject", f"{VIT} --freeze all --method scenes --penalty 0.01", ("last", "last.plain-head")),
    Case("mean", f"{VIT} --freeze all --method erm --penalty 0.01 --pooling mean"),
]


def picture(random: np.random.Generator, size: tuple[int, int], mode: str, label: int = 0) -> Image.Image:
    """Blotches, which outlast shrinking, under noise, which shows a wrong filter."""
    blotches = Image.fromarray(random.integers(0, 120, (4, 4, 3), np.uint8)).resize(size[::-1])
    tint = 60 * (np.arange(3) == label)
    pixels = (np.asarray(blotches) * random.uniform(0.2, 1) + random.integers(0, 76, (*size, 3)) + tint).astype(
        np.uint8
    )
    if mode == "I;16":
        return Image.fromarray(1000 + 11 * pixels[..., 0].astype(np.uint16) + pixels[..., 1])
    return Image.fromarray(pixels).convert(mode)


def write_images(folder: Path, mode: str, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    for label, name in enumerate(CLASSES):
        (folder / "set" / name).mkdir(parents=True)
        for index in range(10):
            picture(random, (40, 40), mode, label).save(folder / "set" / name / f"{index}.png")
    (folder / "new").mkdir()
    for index, size in enumerate(SIZES):
        picture(random, size, mode, index % 3).save(folder / "new" / f"{index}.png", compress_level=0)
    if mode == "RGB":
        turned = Image.Exif()
        turned[0x0112] = 6
        picture(random, (350, 520), mode).save(folder / "new" / "turned.jpg", exif=turned)


def read(path: str, metadata: dict[str, str]) -> np.ndarray:
    image = Image.open(path)
    if image.mode == "I;16":
        return np.asarray(image, np.float32)[..., None].repeat(3, -1)
    if metadata["fit"] == "centre":
        image.draft("RGB", (2 * int(metadata["resize"]),) * 2)
    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def open_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


@dataclass
class Comparison:
    binaries: Path
    folder: Path

    def ifm(self, *arguments: str | Path) -> str:
        done = subprocess.run([self.binaries / "ifm", *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"ifm {arguments} failed: {done.stderr}")
        return done.stdout

    def machine(self) -> list[str]:
        return ["--device", "cpu", "--threads", "1", "--cache", str(self.folder / "cache")]

    def train(self, case: Case) -> Path:
        run = self.folder / case.name
        self.ifm("train", "--data", self.folder / case.mode / "set", "--out", run, *case.flags.split(), *self.machine())
        return run

    def repair(self, run: Path) -> Path:
        write_images(self.folder / "field", "RGB", seed=1)
        repaired = self.folder / "repaired"
        self.ifm("repair", run, "--data", self.folder / "field" / "set", "--out", repaired, *self.machine())
        return repaired

    def export(self, run: Path, weights: str) -> Path:
        file = self.folder / "model.onnx"
        self.ifm("export", run, "--out", file, "--weights", weights)
        onnx.checker.check_model(file, full_check=True)
        return file

    def agrees(self, run: Path, weights: str, images: Path) -> bool:
        session = open_session(self.export(run, weights))
        metadata = session.get_modelmeta().custom_metadata_map
        classes = json.loads(metadata["classes"])
        flags = f"--weights {weights} --top {len(classes)} --format json --device cpu --precision fp32 --threads 1"
        predictions = json.loads(self.ifm("predict", run, images, *flags.split()))
        tops = [{guess["class"]: guess["probability"] for guess in each["top"]} for each in predictions]
        expected = np.array([[top[name] for name in classes] for top in tops])
        error = 0.0
        for index, (prediction, wanted) in enumerate(zip(predictions, expected, strict=True)):
            image = read(prediction["path"], metadata)
            batch = np.stack([image[::-1]] * (index % 3) + [image])
            error = np.maximum(error, abs(session.run(None, {"image": batch})[0][-1] - wanted).max())
        spread = np.ptp(expected, axis=0).max()
        print(f"{run.name} {weights}: differs by {error:.1e}, and the images by {spread:.1e}")
        largest = LARGEST_ERROR_OF_CENTRE if metadata["fit"] == "centre" else LARGEST_ERROR
        return bool(error < largest and spread > ALL_IMAGES_DIFFER_BY)

    def stretches_as_pillow(self, run: Path) -> bool:
        model = onnx.load(self.export(run, "last"))
        reshapes = [node for node in model.graph.node if node.name.startswith("preprocessing/Reshape")]
        square = reshapes[-1].output[0]
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(square))
        session, random = open_session(model.SerializeToString()), np.random.default_rng(1)
        wrong = 0
        for size in [*SIZES, *np.exp(random.uniform(0, 6.5, (100, 2))).astype(int)]:
            pixels = random.integers(0, 256, (*size, 3), np.uint8)
            ours = session.run([square], {"image": pixels[None]})[0][0]
            wrong += int((ours != Image.fromarray(pixels).resize(ours.shape[:2], Image.Resampling.BILINEAR)).sum())
        print(f"stretching: {wrong} bytes differ from Pillow's")
        return wrong == 0

    def has_every_op_right(self) -> bool:
        subprocess.run([self.binaries / "dump_ops", self.folder], check=True)
        onnx.checker.check_model(self.folder / "ops.onnx", full_check=True)
        session = open_session(self.folder / "ops.onnx")
        images = np.fromfile(self.folder / "images", np.float32).reshape(-1, *session.get_inputs()[0].shape[1:])
        errors = {}
        for port, found in zip(session.get_outputs(), session.run(None, {"image": images}), strict=True):
            errors[port.name] = abs(found.ravel() - np.fromfile(self.folder / port.name, np.float32)).max()
        print("ops:", *(f"{name} {error:.1e}" for name, error in errors.items()))
        return all(error < LARGEST_ERROR for error in errors.values())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compare = Comparison(Path(sys.argv[1]), folder)
        if sys.argv[2:]:
            sys.exit(0 if compare.agrees(Path(sys.argv[2]), "last", Path(sys.argv[3])) else "It differs.")
        for mode in {case.mode for case in CASES}:
            write_images(folder / mode, mode)
        agree = []
        for case in CASES:
            run = compare.train(case)
            agree += [compare.agrees(run, weights, folder / case.mode / "new") for weights in case.weights]
        agree.append(compare.agrees(compare.repair(folder / "cnn4"), "last", folder / "RGB" / "new"))
        old = FIXTURES / "format-1-images" / "finished"
        agree += [compare.agrees(old, weights, folder / "RGB" / "new") for weights in ("last", "repaired")]
        agree += [compare.stretches_as_pillow(folder / "cnn4"), compare.has_every_op_right()]
    sys.exit(0 if all(agree) else "An exported model differs.")


if __name__ == "__main__":
    main()
