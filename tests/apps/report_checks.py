#!/usr/bin/env python3
"""Makes the images of report_test.sh, and computes afresh what ifm should have written."""

import ast
import json
import math
import random
import re
import struct
import sys
import zlib
from collections import Counter
from pathlib import Path

CLASSES = ["blue", "green", "red"]
Rows = list[bytearray]


def stamped(name: str, size: tuple[int, int], centre: tuple[int, int]) -> Rows:
    """Dark noise of this width and height, with a square of the class's colour around (x, y)."""
    rows = [bytearray(byte // 4 for byte in random.randbytes(3 * size[0])) for _ in range(size[1])]
    reach = min(size) // 10
    for y in range(centre[1] - reach, centre[1] + reach + 1):
        for x in range(centre[0] - reach, centre[0] + reach + 1):
            rows[y][3 * x + 2 - CLASSES.index(name)] = 255
    return rows


def write_png(path: str, rows: Rows, orientation: int = 1) -> None:
    chunks = {
        b"IHDR": struct.pack(">2I5B", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0),
        b"eXIf": b"MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND": b"",
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, data in chunks.items():
            file.write(struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)))


def read_png(path: str) -> Rows:
    content, at, packed = Path(path).read_bytes(), 8, b""
    length = 3 * int.from_bytes(content[16:20], "big")
    while at < len(content):
        size, kind = struct.unpack_from(">I4s", content, at)
        packed += content[at + 8 : at + 8 + size] if kind == b"IDAT" else b""
        at += size + 12
    lines, rows = zlib.decompress(packed), [bytearray(length)]
    for start in range(0, len(lines), length + 1):
        row = bytearray(lines[start + 1 : start + 1 + length])
        for index in range(length):
            left, corner = (row[index - 3], rows[-1][index - 3]) if index >= 3 else (0, 0)
            up = rows[-1][index]
            paeth = min(
                (abs(up - corner), 0, left), (abs(left - corner), 1, up), (abs(left + up - 2 * corner), 2, corner)
            )
            row[index] = (row[index] + (0, left, up, (left + up) // 2, paeth[2])[lines[start]]) % 256
        rows.append(row)
    return rows[1:]


def plant() -> None:
    random.seed(1)

    def anywhere(name: str) -> Rows:
        return stamped(name, (32, 32), (random.randint(4, 27), random.randint(4, 27)))

    for part, count in (("train", 150), ("val", 60), ("test", 60)):
        for index in range(count):
            is_mislabelled = part == "test" and index % 5 < 2 and index != 2
            shown = CLASSES[(index + 1 + is_mislabelled) % 3]
            write_png(f"data/{part}/{CLASSES[(index + 1) % 3]}/{index}.png", anywhere(shown))
    for index in range(30):
        write_png(f"named/{CLASSES[index % 3]}_{index}.png", anywhere(CLASSES[index % 3]))
    for index in range(600):
        write_png(f"crowd/class {index % 200}/{index}.png", anywhere("red"))
    write_png("photos/wide.png", stamped("red", (120, 60), (42, 45)))
    # A viewer turns this one a quarter clockwise.
    write_png("photos/turned.png", stamped("green", (120, 60), (42, 45)), orientation=6)


def page(report: str, printed: str) -> None:
    html = Path(report).read_text(encoding="utf-8")
    entries = json.loads(Path(printed).read_text(encoding="utf-8"))
    outcomes = [(Path(entry["path"]).parent.name, entry["class"], entry["probability"]) for entry in entries]
    counts = Counter((label, guess) for label, guess, _ in outcomes)
    for label in CLASSES:
        row = re.findall(f'<tr><th title="{label}">{label}(.*?)(?=<tr>|</table>)', html)[0]
        assert [int(cell or 0) for cell in re.findall(r"<td[^>]*>(\d*)", row)] == [
            counts[label, each] for each in CLASSES
        ]
        images = sum(counts[label, guess] for guess in CLASSES)
        share, z2 = counts[label, label] / images, 1.959964**2 / images
        root = math.sqrt((2 * share + z2) ** 2 - 4 * (1 + z2) * share**2)
        low, high = (50 * (2 * share + z2 + sign * root) / (1 + z2) for sign in (-1, 1))
        assert f">{label}<td>{images}<td>{100 * share:.1f}%<td>{low:.1f}\N{EN DASH}{high:.1f}<" in html
    gaps = [0.0] * 10
    for label, guess, confidence in outcomes:
        gaps[min(int(10 * confidence), 9)] += confidence - (label == guess)
    error = 100 * sum(map(abs, gaps)) / len(outcomes)
    assert abs(float(re.findall(r"calibration error is ([\d.]+)", html)[0]) - error) < 0.06


def embeddings(table: str, printed: str, weights: str) -> None:
    """The run's head must turn each row into the probabilities that were printed in its place."""
    content, stored = Path(table).read_bytes(), Path(weights).read_bytes()
    start = 10 + int.from_bytes(content[8:10], "little")
    assert content[:8] == b"\x93NUMPY\1\0" and start % 64 == 0 and content[start - 1 : start] == b"\n"
    entries = json.loads(Path(printed).read_text(encoding="utf-8"))
    assert ast.literal_eval(content[10:start].decode()) == {"descr": "<f4", "fortran_order": False, "shape": (4, 64)}
    data = 8 + int.from_bytes(stored[:8], "little")
    offsets = json.loads(stored[8:data])
    weight = struct.unpack_from("<192f", stored, data + offsets["head.weight"]["data_offsets"][0])
    bias = struct.unpack_from("<3f", stored, data + offsets["head.bias"]["data_offsets"][0])
    for entry, row in zip(entries, struct.iter_unpack("<64f", content[start:]), strict=True):
        # The file's weights have the channels first, and the row has them last.
        values = [row[index % 4 * 16 + index // 4] for index in range(64)]
        odds = [math.exp(bias[k] + sum(weight[64 * k + i] * values[i] for i in range(64))) for k in range(3)]
        for guess in entry["top"]:
            assert math.isclose(odds[CLASSES.index(guess["class"])] / sum(odds), guess["probability"], rel_tol=1e-3)


def heat(printed: str) -> None:
    maps = {entry["path"]: entry["heat_map"] for entry in json.loads(Path(printed).read_text(encoding="utf-8"))}
    for name, size, cue in (("wide", (120, 60), (42, 45)), ("turned", (60, 120), (14, 42))):
        rows = read_png(maps[f"photos/{name}.png"])
        assert (len(rows[0]) // 3, len(rows)) == size
        colours = {(x, y): rows[y][3 * x : 3 * x + 3] for x in range(size[0]) for y in range(size[1])}
        # Only the central square is seen, and the rest stays grey.
        tinted = [spot for spot, colour in colours.items() if len(set(colour)) > 1]
        assert {spot[size.index(120)] for spot in tinted} == set(range(30, 90))
        _, peak = max((sum(colours[spot]), spot) for spot in tinted)
        assert math.dist(peak, cue) < 11


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
