"""Photos, videos and label files."""

import shutil
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import yaml

from benchmarks.bench import DISTINCT_PHOTOS
from yolov1_cli.images import read_image, stretch, write_image

WIDTH, HEIGHT = 500, 375  # the commonest size in VOC
_OBJECTS = 3


def class_names(classes: int) -> list[str]:
    return [f"class{label}" for label in range(classes)]


def random_boxes(random: np.random.Generator, number: int) -> np.ndarray:
    """(number, 4) x, y, width and height in whole pixels, inside a picture."""
    sizes = random.integers(10, (WIDTH // 2, HEIGHT // 2), (number, 2))
    return np.hstack([random.integers(1, (WIDTH, HEIGHT) - sizes), sizes])


def dataset(images: int, classes: int, size: list[int] | None, voc: str | None) -> dict[str, str]:
    """A YOLO dataset with random labels. Returns its data.yaml, its folder of images and the first of those."""
    root, random = Path(f"photos-{images}-{classes}-{size[0] if size else 'own'}"), np.random.default_rng(0)
    for part in "images", "labels":
        (root / part / "train").mkdir(parents=True)
    for index, photo in enumerate(islice(_photos(voc), images)):
        path = root / f"images/train/{index:06}.jpg"
        if size:
            write_image(path, _with_grain(stretch(read_image(photo), *size), random))
        else:
            shutil.copyfile(photo, path)
        boxes = random_boxes(random, _OBJECTS) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
        rows = np.column_stack([random.integers(classes, size=_OBJECTS), boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])
        np.savetxt(root / f"labels/train/{index:06}.txt", rows, "%g")
    (root / "data.yaml").write_text(yaml.safe_dump({"names": class_names(classes), "train": "images/train"}))
    return {"data": f"{root}/data.yaml", "images": f"{root}/images/train", "first": f"{root}/images/train/000000.jpg"}


def video(frames: int, voc: str | None) -> str:
    """A VGA film that pans across a photo."""
    path, picture = f"video-{frames}.mp4", stretch(read_image(next(_photos(voc))), 640, 480)[..., ::-1]
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for frame in range(frames):
        writer.write(np.roll(picture, 2 * frame, axis=1))
    writer.release()
    return path


def voc_labels(images: int, classes: int) -> str:
    """A VOC folder with XML files and no images."""
    root, random, names = Path(f"voc-{images}-{classes}"), np.random.default_rng(0), class_names(classes)
    (root / "Annotations").mkdir(parents=True)
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth>3</depth></size>"
    for index in range(images):
        objects = "".join(
            f"<object><name>{names[random.integers(classes)]}</name><difficult>0</difficult><bndbox><xmin>{x}</xmin>"
            f"<ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox></object>"
            for x, y, width, height in random_boxes(random, _OBJECTS).tolist()
        )
        text = f"<annotation><filename>{index:06}.jpg</filename>{size}{objects}</annotation>"
        (root / f"Annotations/{index:06}.xml").write_text(text)
    return str(root)


def _photos(voc: str | None) -> Iterator[Path]:
    """Without end. A generated one is overwritten by the next."""
    if voc:
        yield from cycle(sorted(Path(voc, "VOC2007", "JPEGImages").glob("*.jpg"))[:DISTINCT_PHOTOS])
        raise FileNotFoundError(f"{voc} has no photos in VOC2007/JPEGImages")
    for seed in cycle(range(DISTINCT_PHOTOS)):
        random = np.random.default_rng(seed)
        blotches = stretch(random.integers(256, size=(12, 16, 3), dtype=np.uint8), WIDTH, HEIGHT)
        write_image(path := Path("generated.jpg"), _with_grain(blotches, random))
        yield path


def _with_grain(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An enlarged picture is smooth, and would decode far faster than a camera's."""
    return cv2.add(picture, random.integers(8, size=(*picture.shape[:2], 1), dtype=np.uint8).repeat(3, axis=2))
