#!/usr/bin/env python3
"""compare_tensorboard.py BIN: what TensorBoard's own readers find in a run, against its metrics.jsonl and result.json.

Needs tensorboard.
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY = "--device cpu --threads 1 --batch 16 --width 8 --critic 16 --samples 4 --validations 4 --steps 1000"

Curves = dict[str, list[tuple[int, float]]]


def reader_of(run: Path) -> EventAccumulator:
    return EventAccumulator(str(run), tensor_size_guidance={"scalars": 0}).Reload()


def shown(reader: EventAccumulator) -> Curves:
    return {
        tag: [(event.step, make_ndarray(event.tensor_proto).item()) for event in reader.Tensors(tag)]
        for tag in reader.PluginTagToContent("scalars")
    }


def stored(run: Path) -> Curves:
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for line in (run / "metrics.jsonl").read_text().splitlines()[1:]:
        row = json.loads(line)
        step = row.pop("step")
        for name, value in row.get("validation", row).items():
            values[f"{'validation' if 'validation' in row else 'train'}/{name}"][step] = value
    for weights, scores in json.loads((run / "result.json").read_text())["test"].items():
        for name, value in scores.items():
            if isinstance(value, float):
                values[f"test/{weights}/{name}"][scores["step"]] = value
    return {tag: [(step, float(np.float32(value))) for step, value in each.items()] for tag, each in values.items()}


def agrees(name: str, reader: EventAccumulator, run: Path) -> bool:
    found, expected = shown(reader), stored(run)
    wrong = [tag for tag in found | expected if found.get(tag) != expected.get(tag)]
    print(f"{name}: {len(found)} curves with {sum(map(len, found.values()))} points. Wrong: {wrong}")
    return not wrong and {tag.partition("/")[0] for tag in found} == {"train", "validation", "test"}


def has_settings(reader: EventAccumulator) -> bool:
    [event] = reader.Tensors("settings")
    text = make_ndarray(event.tensor_proto).item().decode()
    table = parse_session_start_info_plugin_data(reader.PluginTagToContent("hparams")[SESSION_START_INFO_TAG]).hparams
    found = (table["width"].number_value, table["model"].string_value, table["graph"].bool_value)
    print("settings:", *found)
    return "\n    width = 8\n" in text and found == (8, "cnn4", True)


def interrupt(command: list[str], run: Path, step: int, how: signal.Signals) -> None:
    """Once the log has passed that step."""
    log = run / "metrics.jsonl"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not log.exists() or f'"step":{step},' not in log.read_text():
            if process.poll() is not None:
                sys.exit(f"The run ended before step {step}.")
            time.sleep(0.002)
        process.send_signal(how)
    if (run / "result.json").exists():
        sys.exit("The run ended before it could be interrupted.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = folder / "run"
        train = [f"{sys.argv[1]}/ifm", "train", "--out"]
        resume = [*train, str(run), "--resume", "--checkpoint-seconds", "1000", *TINY.split()]
        interrupt(resume, run, 100, signal.SIGTERM)  # saves a checkpoint
        interrupt(resume, run, 450, signal.SIGKILL)  # and this goes past it
        watching = reader_of(run)
        first_time = watching.Tensors("train/accuracy")[0].wall_time
        subprocess.run(resume, check=True, capture_output=True)
        reader = reader_of(run)
        agree = [agrees("resumed", reader, run), agrees("watched", watching.Reload(), run), has_settings(reader)]
        agree.append(reader.Tensors("train/accuracy")[0].wall_time == first_time)

        longer = folder / "longer"
        subprocess.run(
            [*train, str(longer), "--continue-from", str(run), "--steps", "1050"], check=True, capture_output=True
        )
        agree.append(agrees("continued", reader_of(longer), longer))

        images = shutil.copytree(FIXTURES / "format-1-images", folder / "old")
        old = images / "stopped"
        places = ["--data", str(images / "images"), "--cache", str(folder / "cache")]
        subprocess.run([*train, str(old), "--resume", *places], check=True, capture_output=True)
        agree.append(agrees("begun by 0.2.0", reader_of(old), old))
    sys.exit(0 if all(agree) else "TensorBoard shows something else.")


if __name__ == "__main__":
    main()
