#!/usr/bin/env python3
"""Times a whole `ifm train` against its steps alone. All other arguments go to `ifm train`."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--ifm", default="build/bin/ifm")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [args.ifm, "train", "--out", folder, *flags]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        assert process.stderr is not None
        # The device is named just before the first step.
        lines = [(time.perf_counter() - start, line) for line in process.stderr]
        _, status, usage = os.wait4(process.pid, 0)
        whole = time.perf_counter() - start
        if status != 0:
            raise SystemExit(lines[-1][1])
        result = json.loads((Path(folder) / "result.json").read_text())
    first_step = next(seconds for seconds, line in lines if line.startswith("Device"))
    print(f"{result['machine']}, {result['steps']} steps")
    print(f"start to first step: {first_step:.2f} s")
    print(f"whole run: {whole:.2f} s, of which {result['seconds']:.2f} s in steps")
    print(f"overhead: {whole / result['seconds'] - 1:.1%}")
    print(f"peak resident memory: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
