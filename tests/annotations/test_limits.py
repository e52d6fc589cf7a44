import os
import struct
import subprocess
import sys

import pytest
from layouts import CAT, JPEG, rows, write

CAPPED = """
import resource, sys
from pathlib import Path
from yolov1_cli import YoloError, load_dataset
from yolov1_cli.annotations import folders
from yolov1_cli.images import read_image

resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
folders.MAX_FILES = 100  # the real limit would need millions of files
for path in map(Path, sys.argv[1:]):
    try:
        read_image(path) if path.suffix == ".jpg" else load_dataset(path)
        print("accepted")
    except YoloError as error:
        print(error)
"""
YOLO = {"a.jpg": JPEG, "a.txt": rows(CAT)}
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
ENTITIES = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{n} "&e{n - 1};&e{n - 1};">' for n in range(1, 40))
FRAME = JPEG.index(b"\xff\xc0") + 5

# files (a number is the length of a sparse file), the path to open, and what the refusal says
PAST_A_LIMIT = [
    ({"a.json": 2**30 + 1}, "a.json", "limit of 1,073,741,824"),
    ({"a.jpg": JPEG, "a.xml": 2**24 + 1}, "", "limit of 16,777,216"),
    (YOLO | {"a.txt": 2**24 + 1}, "", "limit of 16,777,216"),
    (YOLO | {"train.txt": 2**28 + 1}, "", "limit of 268,435,456"),
    (YOLO | {"classes.txt": 2**20 + 1}, "", "limit of 1,048,576"),
    ({"data.yaml": 2**20 + 1}, "", "limit of 1,048,576"),
    ({"a.jpg": 2**30 + 1}, "a.jpg", "limit of 1,073,741,824"),
    ({"a.jpg": JPEG[:FRAME] + struct.pack(">HH", 60000, 60000) + JPEG[FRAME + 4 :]}, "a.jpg", "128,000,000 pixels"),
    ({"data.yaml": ALIASES}, "", "aliases expanded"),
    ({"data.yaml": "names: " + "[" * 5000}, "", "50 levels"),
    ({"a.json": "[" * 200_000}, "a.json", "limit on nesting"),
    ({"a.jpg": JPEG, "a.xml": "<annotation>" + "<a>" * 5000}, "", "depth"),
    ({"a.jpg": JPEG, "a.xml": f"<!DOCTYPE annotation [{ENTITIES}]><annotation>&e39;</annotation>"}, "", "entit"),
    (YOLO | {"a.txt": "999999999 0.5 0.5 0.1 0.1"}, "", "0 to 99999"),
    ({"d/" * 40 + "a.jpg": JPEG}, "", "32 nested folders"),
    ({f"{n}.txt": "" for n in range(101)}, "", "limit of 100 files"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_each_limit_refuses_within_512_mb_and_20_seconds(tmp_path):
    paths = []
    for number, (files, source, _) in enumerate(PAST_A_LIMIT):
        root = write(tmp_path / str(number), {name: "" if isinstance(c, int) else c for name, c in files.items()})
        for name, content in files.items():
            if isinstance(content, int):
                os.truncate(root / name, content)
        paths.append(root / source)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    for (_, _, expected), message in zip(PAST_A_LIMIT, result.stdout.splitlines(), strict=True):
        assert expected in message
