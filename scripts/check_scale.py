#!/usr/bin/env python3
"""Convert a generated COCO file the size of train2017, and one a tenth of that, and compare their cost.

    python scripts/check_scale.py [--to coco yolo voc]

Prints the CPU time and peak memory of each whole command. Exits 1 past 3 GB, or past 12 times the small file's time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

IMAGES, BOXES, CLASSES = 118_000, 860_000, 80
OUTLINE_POINTS = 26  # makes the file about as large as the real one
MAX_BYTES, MAX_RATIO = 3e9, 12


def write_coco(path: Path, images: int, boxes: int) -> None:
    """Streamed, since a child's peak memory starts from this process's."""
    rng = random.Random(0)
    outlines = [json.dumps([[round(rng.uniform(0, 480), 2) for _ in range(2 * OUTLINE_POINTS)]]) for _ in range(999)]
    categories = [{"id": number + 1, "name": f"class {number}"} for number in range(CLASSES)]
    with path.open("w") as file:
        file.write(f'{{"categories": {json.dumps(categories)}, "images": [')
        for number in range(images):
            image = {"id": number + 1, "file_name": f"{number + 1:012}.jpg", "width": 640, "height": 480}
            file.write("," * bool(number) + json.dumps(image))
        file.write('], "annotations": [')
        for number in range(boxes):
            box = [round(rng.uniform(1, 240), 2) for _ in range(4)]
            item = {"id": number + 1, "image_id": rng.randint(1, images), "category_id": rng.randint(1, CLASSES)}
            item |= {"bbox": box, "area": box[2] * box[3] / 2, "iscrowd": 0}
            file.write("," * bool(number) + f'{json.dumps(item)[:-1]}, "segmentation": {rng.choice(outlines)}}}')
        file.write("]}")


def convert(source: Path, to: str, boxes: int) -> tuple[float, int]:
    """CPU seconds, and peak resident bytes of the largest process."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out:
        command = [sys.executable, "-m", "yolov1_cli", "convert-annotations", source, folder, "--to", to, "--json"]
        process = subprocess.Popen([*command, "--images", "none"], stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0)
        if status or json.load(out)["splits"]["train"]["boxes"] != boxes:
            sys.exit(f"converting {source} to {to} failed, or lost boxes")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", nargs="+", default=["coco", "yolo", "voc"], choices=["coco", "yolo", "voc"])
    targets = parser.parse_args().to
    within = True
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.json"), Path(folder, "large.json")
        write_coco(small, IMAGES // 10, BOXES // 10)
        write_coco(large, IMAGES, BOXES)
        print(f"{IMAGES:,} images, {BOXES:,} boxes, {large.stat().st_size / 1e6:.0f} MB")
        for to in targets:
            (tenth, _), (seconds, peak) = convert(small, to, BOXES // 10), convert(large, to, BOXES)
            print(f"to {to}: {seconds:.1f} s, {peak / 1e9:.2f} GB; a tenth: {tenth:.1f} s; ratio {seconds / tenth:.1f}")
            within &= peak < MAX_BYTES and seconds <= MAX_RATIO * tenth
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
