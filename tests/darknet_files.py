"""Darknet files for tests: the golden ones, made-up ones, and the layers of the released cfgs."""

import struct
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent / "golden" / "darknet"
HEADERS = {
    "2015": struct.pack("<3fi", 0.0001, 0.9, 0.0005, 64),
    "0.1.0": struct.pack("<4i", 0, 1, 0, 64),
    "0.2.0": struct.pack("<3iQ", 0, 2, 0, 64),
}
POOL = "[maxpool] size=2 stride=2 "
DROPOUT = "[dropout] probability=.5 "
CROP = "[crop] crop_width=448 crop_height=448 flip=0 "


def golden(name):
    return GOLDEN / f"{name}.cfg", GOLDEN / f"{name}.weights"


def net(width=448, height=None):
    return f"[net] width={width} height={height or width} channels=3 "


def convs(text, norm=0):
    """Such as "7x64/2 M 3x192": a kernel, filters and stride, or a pool."""
    sections = []
    for word in text.split():
        size, filters, stride, *_ = [*word.replace("/", "x").split("x"), 1, 1]
        keys = f"batch_normalize={norm} filters={filters} size={size} stride={stride} pad=1 activation=leaky"
        sections.append(POOL if word == "M" else f"[convolutional] {keys} ")
    return "".join(sections)


def connected(output, activation="leaky"):
    return f"[connected] output={output} activation={activation} "


def detection(side=7, boxes=2, classes=20, keys="sqrt=1"):
    last = connected(side * side * (5 * boxes + classes), "linear")
    return f"{last}[detection] classes={classes} coords=4 side={side} num={boxes} {keys} "


FIRST_20 = f"7x64/2 M 3x192 M 1x128 3x256 1x256 3x512 M {'1x256 3x512 ' * 4} 1x512 3x1024 M {'1x512 3x1024 ' * 2}"
TRUNK = FIRST_20 + "3x1024 3x1024/2 3x1024 3x1024"
SMALL = "3x16 M 3x32 M 3x64 M 3x128 M 3x256 M 3x512 M 3x1024 "
_LOCAL = "[local] size=3 stride=1 pad=1 filters=256 activation=leaky "
_ENDING = connected(4096) + DROPOUT + detection()
RELEASED = {
    "yolo": net() + CROP + convs(TRUNK) + _ENDING,
    "yolo-small": net() + CROP + convs(TRUNK) + connected(512) + _ENDING,
    "yolo-tiny": net() + CROP + convs(SMALL + "3x1024 3x1024") + connected(256, "linear") + _ENDING,
    "yolov1": net() + convs(TRUNK, 1) + _LOCAL + DROPOUT + detection(boxes=3),
    "yolov1-tiny": net() + convs(SMALL + "3x256", 1) + detection(),
    "extraction": net(224) + convs(FIRST_20, 1) + convs("1x1000") + "[avgpool] [softmax] groups=1",
    "extraction.conv": net(256) + convs(FIRST_20) + "[avgpool] " + connected(1000) + "[softmax] groups=1",
}


def write(folder, words, arrays=(), header="0.1.0", size=None):
    """A cfg with a word a line, and its weights. `size` fills those up with zeros, which take no disk space."""
    (folder / "net.cfg").write_text("\n".join(words.split()))
    with (folder / "net.weights").open("wb") as file:
        file.write(HEADERS[header])
        for array in arrays:
            file.write(np.asarray(array, "<f4").tobytes())
        file.truncate(size)
    return folder / "net.cfg", folder / "net.weights"
