"""infoflow.load against `ifm predict`. It needs the installed package and Pillow, and not PyTorch."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import infoflow

IFM = Path(sysconfig.get_path("scripts")) / "ifm"
ROOT = Path(__file__).parents[2]


def ifm(*arguments: object) -> str:
    done = subprocess.run([IFM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class ModelTest(unittest.TestCase):
    scratch: Path
    folder: Path
    files: list[Path]
    model: infoflow.Model

    @classmethod
    def setUpClass(cls) -> None:
        cls.scratch = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        data, cls.folder = cls.scratch / "data", cls.scratch / "run"
        subprocess.run(
            [sys.executable, ROOT / "examples/make_images.py", data, "--images=108", "--side=24"], check=True
        )
        options = "--method dual --model cnn4 --width 4 --size 16 --steps 30 --batch 16 --precision fp32"
        ifm("train", "--data", data, "--out", cls.folder, "--cache", cls.scratch / "cache", *options.split())
        cls.files = sorted(data.glob("*/0000?.png"))
        cls.model = infoflow.load(cls.folder)

    def assert_as_ifm(self, model: infoflow.Model, inputs: list[Path], *flags: str) -> None:
        entries = json.loads(ifm("predict", self.folder, *inputs, "--top", 3, "--format", "json", *flags))
        found = model.predict(inputs)
        self.assertEqual(found.paths, [Path(entry["path"]) for entry in entries])
        self.assertEqual(found.labels, [entry["class"] for entry in entries])
        guesses = [{guess["class"]: guess["probability"] for guess in entry["top"]} for entry in entries]
        self.assertEqual(found.probabilities.tolist(), [[each[name] for name in model.classes] for each in guesses])

    def test_the_command_is_the_program_itself_and_has_the_packages_version(self) -> None:
        self.assertEqual(IFM.read_bytes()[:4], b"\x7fELF")
        self.assertEqual(ifm("--version").strip(), f"ifm {infoflow.__version__}")
        self.assertTrue(Path(infoflow.__file__).with_name("py.typed").exists())

    def test_files_and_folders_get_the_commands_results(self) -> None:
        self.assertEqual(self.model.classes, ["cross", "ring", "triangle"])
        self.assert_as_ifm(self.model, [*self.files, self.scratch / "data/ring"])

    def test_other_weights_and_heads(self) -> None:
        model = infoflow.load(str(self.folder), weights="last", head="texture", threads=1)
        self.assertEqual(model.weights, "last.texture-head")
        self.assert_as_ifm(model, self.files, "--weights", "last", "--texture-head", "--threads", "1")

    def test_arrays_get_their_files_results(self) -> None:
        wanted = self.model.predict(self.files)
        batch = np.stack([np.asarray(Image.open(file)) for file in self.files])
        for images in (batch, list(batch), iter(batch), np.asfortranarray(batch)):
            found = self.model.predict(images)
            np.testing.assert_array_equal(found.probabilities, wanted.probabilities)
            np.testing.assert_array_equal(found.embeddings, wanted.embeddings)
        np.testing.assert_array_equal(self.model.embed(np.array(list(map(str, self.files)))), wanted.embeddings)

    def test_arrays_of_any_size_and_in_grey(self) -> None:
        rng = np.random.default_rng(0)
        arrays = [rng.integers(256, size=shape, dtype=np.uint8) for shape in [(1, 1, 3), (9, 70, 3), (41, 20), (5, 3)]]
        files = [self.scratch / os.fsdecode(b"caf\xe9%d.png" % index) for index in range(len(arrays))]
        for array, file in zip(arrays, files, strict=True):
            Image.fromarray(array).save(file)
        np.testing.assert_array_equal(self.model.embed(arrays), self.model.embed(files))

    def test_embeddings_are_what_the_head_reads(self) -> None:
        found = self.model.predict(self.scratch / "data")
        self.assertEqual(found.embeddings.shape, (108, self.model.embedding_size))
        features = np.column_stack([found.embeddings, np.ones(108)])
        log_odds = np.log(found.probabilities[:, 0] / found.probabilities[:, 1])
        np.testing.assert_allclose(features @ np.linalg.lstsq(features, log_odds, None)[0], log_odds, atol=1e-4)

    def test_one_image_and_none(self) -> None:
        self.assertEqual(self.model.predict(str(self.files[0])).probabilities.shape, (1, 3))
        self.assertEqual(self.model.embed([]).shape, (0, self.model.embedding_size))

    def test_threads_may_share_a_model(self) -> None:
        batches = [self.files[:count] for count in (1, 10, 4, 7)] * 5
        with ThreadPoolExecutor(4) as pool:
            for batch, found in zip(batches, pool.map(self.model.embed, batches), strict=True):
                np.testing.assert_array_equal(found, self.model.embed(batch))

    def test_other_threads_run_during_a_call_and_ctrl_c_ends_it(self) -> None:
        images = [np.zeros((16, 16, 3), np.uint8)] * 200_000
        probabilities = np.full((len(images), 3), np.nan)
        embeddings = np.empty((len(images), self.model.embedding_size), np.float32)

        def interrupt_once_begun() -> None:
            while np.isnan(probabilities[0, 0]):
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        threading.Thread(target=interrupt_once_begun, daemon=True).start()
        with self.assertRaises(KeyboardInterrupt):
            self.model._run.predict_pixels(images, probabilities, embeddings)
        self.assertTrue(np.isnan(probabilities[-1, 0]))

    def test_bad_images_are_named(self) -> None:
        pixels, empty = np.zeros((4, 4, 3), np.uint8), self.scratch / "empty"
        empty.mkdir()
        cases: list[tuple[type[Exception], str, Any]] = [
            (TypeError, "uint8", pixels / 255),
            (TypeError, "not int", 3),
            (TypeError, "not Image", Image.new("RGB", (4, 4))),
            (TypeError, "not both", [pixels, self.files[0]]),
            (ValueError, r"not \[3, 4, 4\]", pixels.transpose(2, 0, 1)),
            (ValueError, "one pixel", pixels[:0]),
            (ValueError, "null", "a\0b"),
            (OSError, "has no images", empty),
            (OSError, "1 of 2 .*absent.png", [self.files[0], self.scratch / "absent.png"]),
            (OSError, "config.toml", self.folder / "config.toml"),
        ]
        for error, message, images in cases:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.model.predict(images)

    def test_bad_runs_and_options_are_named(self) -> None:
        cases: list[tuple[str, dict[str, Any]]] = [
            ("absent", {"run": self.scratch / "absent"}),
            ("nothing", {"weights": "nothing"}),
            ("no plain head", {"head": "plain"}),
            ("auto, cpu", {"device": "tpu"}),
            ("threads", {"threads": -1}),
        ]
        for message, options in cases:
            with self.subTest(message), self.assertRaisesRegex((ValueError, RuntimeError), message):
                infoflow.load(**{"run": self.folder} | options)
