#!/usr/bin/env python3
"""Compares heads that need no attribute, on a frozen dinov2-small and the sets of shortcut_sets.py.

    heads.py --ifm build/ifm --data DATA --work FOLDER     # prints a Markdown table

scripts/get-data fills DATA. Each figure is the mean held-out accuracy of the groups.
`plain` and `scenes` come from `ifm train`. The others are fitted here, to the same backbone's features from
transformers. Each of them chooses its penalty and its own setting by cross-validation on inferred groups.
"""

import argparse
import csv
import json
import shelve
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from shortcut_sets import Photo, Sets, opened
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from transformers import Dinov2Model

RIVALS = ("classes", "groups", "JTT", "AFR")


@cache
def backbone() -> Dinov2Model:
    return Dinov2Model.from_pretrained("facebook/dinov2-small", attn_implementation="eager").eval()


@torch.no_grad()
def features_of(path: Path) -> dict[str, np.ndarray]:
    pixels = (np.array(opened(path)) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.autocast("cpu", torch.bfloat16):
        output = backbone()(torch.tensor(pixels).float().permute(2, 0, 1)[None], output_attentions=True)
    tokens, attention = output.last_hidden_state[0].float(), output.attentions[-1][0, :, 0, 1:].float().mean(0)
    ranked = tokens[1:][attention.argsort(descending=True)]
    head = torch.cat([tokens[0], ranked[:25].mean(0)])
    return {"head": head.numpy(), "scene": ranked[128:].mean(0).numpy(), "attention": attention.numpy()}


def features(paths: list[Path], work: Path) -> dict[str, np.ndarray]:
    with shelve.open(str(work / "features")) as known:
        for path in paths:
            if str(path) not in known:
                known[str(path)] = features_of(path)
        rows = [known[str(path)] for path in paths]
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / values.std(0)


@dataclass
class Sample:
    x: np.ndarray
    y: np.ndarray

    def balanced(self, weights: np.ndarray) -> np.ndarray:
        return weights / np.bincount(self.y, weights)[self.y]

    def fit(self, weights: np.ndarray, penalty: float) -> LogisticRegression:
        head = LogisticRegression(C=1 / penalty, tol=1e-3, max_iter=300)
        return head.fit(self.x, self.y, sample_weight=weights / weights.sum())

    def held_out_probabilities(self, weights: np.ndarray, penalty: float) -> np.ndarray:
        result = np.zeros((len(self.y), self.y.max() + 1))
        for fitted, rest in StratifiedKFold(3, shuffle=True, random_state=0).split(self.x, self.y):
            result[rest] = (
                Sample(self.x[fitted], self.y[fitted]).fit(weights[fitted], penalty).predict_proba(self.x[rest])
            )
        return result


def rival_heads(sample: Sample, scenes: np.ndarray) -> dict[str, LogisticRegression]:
    y, ones = sample.y, np.ones(len(sample.y))
    components = Sample(PCA(16, random_state=0).fit_transform(standardised(scenes)), y)
    groups = 2 * y + (components.held_out_probabilities(sample.balanced(ones), 0.1).argmax(1) != y)
    by_group = sample.balanced(1 / np.bincount(groups)[groups])
    penalties = np.array([3, 0.6, 0.06, 0.006]) / (y.max() + 1)
    first = sample.held_out_probabilities(ones, penalties[2])
    weightings = {
        "classes": [ones],
        "groups": [by_group],
        "JTT": [1 + boost * (first.argmax(1) != y) for boost in (5, 20, 80)],
        "AFR": [np.exp(-gamma * first[np.arange(len(y)), y]) for gamma in (2, 4, 8)],
    }
    heads = {}
    for name, candidates in weightings.items():
        trials = [(sample.balanced(weights), penalty) for weights in candidates for penalty in penalties]
        best = max(trials, key=lambda trial: by_group @ (sample.held_out_probabilities(*trial).argmax(1) == y))
        heads[name] = sample.fit(*best)
    return heads


def rival_scores(photos: list[Photo], work: Path) -> dict[str, float]:
    table = features([photo.path for photo in photos], work)
    x, y = standardised(table["head"]), np.array([photo.label for photo in photos])
    tested = np.array([photo.is_held_out for photo in photos])
    groups = (2 * y + [photo.is_odd for photo in photos])[tested]
    scores = {}
    for name, head in rival_heads(Sample(x[~tested], y[~tested]), table["scene"][~tested]).items():
        is_right = head.predict(x[tested]) == y[tested]
        scores[name] = float(np.mean([is_right[groups == group].mean() for group in np.unique(groups)]))
    return scores


def own_scores(photos: list[Photo], spare: Photo, ifm: Path) -> dict[str, float]:
    """The spare image is the validation part, which a solved head does not read, so that none is split off."""
    with tempfile.TemporaryDirectory() as name:
        manifest, run = Path(name) / "set.csv", Path(name) / "run"
        rows = [(each.path, each.label, "test" if each.is_held_out else "train", each.is_odd) for each in photos]
        with manifest.open("w") as file:
            csv.writer(file).writerows(
                [("path", "label", "split", "attribute"), *rows, (spare.path, spare.label, "val", spare.is_odd)]
            )
        subprocess.run(
            [ifm, "train", "--data", manifest, "--model", "dinov2-small", "--out", run], stdout=2, check=True
        )
        test = json.loads((run / "result.json").read_text())["test"]
    return {"plain": test["last.plain-head"]["mean-group"], "scenes": test["last"]["mean-group"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag in ("--ifm", "--data", "--work"):
        parser.add_argument(flag, type=lambda text: Path(text).resolve(), required=True)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    columns = ("plain", *RIVALS, "scenes")
    print("| Set |", " | ".join(columns), "|\n" + "|---" * (1 + len(columns)) + "|")
    for name, photos in Sets(arguments.data, arguments.work, lambda paths: features(paths, arguments.work)):
        spare = next(photo for photo in photos if photo.is_held_out)
        rest = [photo for photo in photos if photo is not spare]
        scores = rival_scores(rest, arguments.work) | own_scores(rest, spare, arguments.ifm)
        print(f"| {name} |", " | ".join(f"{100 * scores[column]:.1f}" for column in columns), "|", flush=True)


if __name__ == "__main__":
    main()
