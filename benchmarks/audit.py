#!/usr/bin/env python3
"""Measures what `ifm audit` finds, with no attribute labels.

    audit.py --ifm build/bin/ifm --data DATA --work FOLDER planted shuffled waterbirds [--datalab]

scripts/get-data fills DATA. A planted shortcut counts as found if the first finding names its kind, and that finding's
groups follow the planted value in at least 80% of the test images, where the value is independent of the class.
--datalab gives the same sets to Cleanlab's Datalab, which needs `cleanlab[image]`. It counts as finding a shortcut if
it reports any correlated property that it does not report for the same photographs with nothing planted.
"""

import argparse
import contextlib
import io
import json
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from planted_sets import CLEAN, KINDS, Kind, planted, read_manifest, shuffled

LEAST_AGREEMENT = 0.8


@dataclass
class Result:
    findings: list[dict]
    groups: dict[str, str]  # by the file's name
    seconds: float


def audit(options: argparse.Namespace, data: Path, *flags: str) -> Result:
    out = options.work / "audits" / f"{data.parent.name}-{data.name}"
    command = [options.ifm, "audit", "--data", data, "--out", out, "--threads", str(options.threads), *flags]
    start = time.perf_counter()
    subprocess.run([*command, "--cache", options.cache or options.work / "cache"], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    groups = {Path(row["path"]).name: row["attribute"] for row in read_manifest(out / "groups.csv")}
    return Result(json.loads((out / "audit.json").read_text())["findings"], groups, seconds)


def agreement(groups: dict[str, str], fitted: dict[str, str], tested: dict[str, str]) -> float:
    """Each group stands for its commonest true value among the fitted images."""
    pairs = Counter((groups[name], truth) for name, truth in fitted.items())
    meanings = {group: truth for (group, truth), _ in reversed(pairs.most_common())}
    return sum(meanings.get(groups[name]) == truth for name, truth in tested.items()) / len(tested)


@cache
def datalab(manifest: Path) -> tuple[frozenset[str], float]:
    """The properties that it finds correlated with the training labels, and its seconds without the imports."""
    from cleanlab import Datalab
    from datasets import Dataset, Image

    rows = [row for row in read_manifest(manifest) if row["split"] == "train"]
    columns = {"image": [str(manifest.parent / row["path"]) for row in rows], "label": [row["label"] for row in rows]}
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Datalab(Dataset.from_dict(columns).cast_column("image", Image()), label_name="label", image_key="image")
        lab.find_issues()
    info = lab.get_info("spurious_correlations")
    table = info["correlations_df"]
    return frozenset(table["property"][table["score"] < info["threshold"]]), time.perf_counter() - start


def planted_set(options: argparse.Namespace, kind: Kind, correlation: float) -> Path:
    return planted(options.data / "cifar10", options.work, kind, correlation, options.seed)


def planted_cell(options: argparse.Namespace, kind: Kind, correlation: float) -> str:
    manifest = planted_set(options, kind, correlation)
    result = audit(options, manifest)
    rows = read_manifest(manifest)
    truths = [{row["path"]: row["planted"] for row in rows if row["split"] == part} for part in ("train", "test")]
    followed = agreement(result.groups, *truths)
    first = result.findings[0]["cue"] if result.findings else "nothing"
    verdict = "found" if first in kind.cues and followed >= LEAST_AGREEMENT else "MISSED"
    cell = f"{verdict}: {first}, {followed:.0%}, {result.seconds:.2f} s"
    if not options.datalab:
        return cell
    properties, seconds = datalab(manifest)
    clean = replace(CLEAN, classes=kind.classes, name=f"clean{len(kind.classes)}{kind.classes[0]}")
    properties -= datalab(planted_set(options, clean, 1.0))[0]
    return f"{cell}; Datalab: {', '.join(sorted(properties)) or 'nothing'}, {seconds:.2f} s"


def measure_planted(options: argparse.Namespace) -> None:
    print("| Planted |", " | ".join(map(str, options.correlations)), "|")
    print("|---" * (1 + len(options.correlations)) + "|")
    for kind in KINDS:
        if kind.name in options.kinds:
            cells = [planted_cell(options, kind, correlation) for correlation in options.correlations]
            print(f"| {kind.name}{' (held out)' * kind.is_held_out} |", " | ".join(cells), "|", flush=True)


def measure_shuffled(options: argparse.Namespace) -> None:
    """Each kind's images, so that there are clear-cut cues to be wrong about, with two and with ten classes."""
    sets = [
        shuffled(planted_set(options, kind, 1.0), classes, 100 * number + classes)
        for number, kind in enumerate(KINDS)
        for classes in (2, 10)
    ]
    alarms = sum(bool(audit(options, manifest).findings) for manifest in sets)
    print(f"Shuffled labels: a finding in {alarms} of {len(sets)} sets")
    if options.datalab:
        print(f"Datalab: a finding in {sum(bool(datalab(manifest)[0]) for manifest in sets)}")


def measure_waterbirds(options: argparse.Namespace) -> None:
    result = audit(options, options.data / "waterbirds", "--attribute-columns", "none")
    rows = read_manifest(options.data / "waterbirds/metadata.csv")
    places = [{Path(row["img_filename"]).name: row["place"] for row in rows if row["split"] == part} for part in "02"]
    print(f"Waterbirds, in {result.seconds:.1f} s: {result.findings[0]['sentence']}")
    print(f"Its groups follow the place in {agreement(result.groups, *places):.1%} of the test images")


def main() -> None:
    measures = {"planted": measure_planted, "shuffled": measure_shuffled, "waterbirds": measure_waterbirds}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="+", choices=list(measures))
    for name in ("--ifm", "--data", "--work"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--cache", type=Path, help="ifm's; by default a folder in --work")
    parser.add_argument("--kinds", nargs="+", default=[kind.name for kind in KINDS])
    parser.add_argument("--correlations", nargs="+", type=float, default=[1.0, 0.95, 0.8])
    parser.add_argument("--seed", type=int, default=0, choices=range(10), help="which photographs")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--datalab", action="store_true")
    options = parser.parse_args()
    for name in options.measures:
        measures[name](options)


if __name__ == "__main__":
    main()
