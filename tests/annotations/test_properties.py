import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import CAT, DOG, JPEG, coco, picture, rows, write, xml

from yolov1_cli import YoloError, convert_annotations, load_dataset

TEXT = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from("<&'\":# "), min_size=1, max_size=8)
NAMES = st.lists(TEXT.map(str.strip).filter(bool), min_size=1, max_size=4, unique=True)


def spans(side):
    """Two different edges, in hundredths of a pixel."""
    return st.lists(st.integers(0, side * 100), min_size=2, max_size=2, unique=True).map(sorted)


@st.composite
def datasets(draw):
    """The class names, and {split: [(file stem, size, [(label, x span, y span, difficult)])]}."""
    names, splits = draw(NAMES), {}
    for split in draw(st.lists(st.sampled_from(["train", "val", "test"]), min_size=1, unique=True)):
        splits[split] = []
        for size in draw(st.lists(st.tuples(st.integers(1, 300), st.integers(1, 300)), min_size=1, max_size=3)):
            box = st.tuples(st.integers(0, len(names) - 1), spans(size[0]), spans(size[1]), st.booleans())
            boxes = draw(st.lists(box, max_size=4, unique_by=lambda box: str(box[:3])))
            splits[split].append((draw(TEXT).replace("/", "").replace("\\", ""), size, boxes))
    return names, splits


def write_as_coco(root, names, splits):
    """Returns the expected {image bytes: (split, size, objects)}."""
    expected = {}
    for split, images in splits.items():
        document = coco({}, [(name, index) for index, name in enumerate(names)])
        for number, (stem, size, boxes) in enumerate(images):
            data, name = picture(size) + f"{split}{number}".encode(), f"{number}/x{stem}.jpg"
            write(root, {f"{split}/{name}": data})
            document["images"].append({"id": number, "file_name": name})
            objects = [
                (label, x0 / 100, y0 / 100, x1 / 100, y1 / 100, hard) for label, (x0, x1), (y0, y1), hard in boxes
            ]
            document["annotations"] += [
                {"image_id": number, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0], "difficult": hard}
                for label, x0, y0, x1, y1, hard in objects
            ]
            expected[data] = split, size, np.array(objects).reshape(-1, 6)
        write(root, {f"annotations/instances_{split}.json": document})
    return expected


@settings(max_examples=25)
@given(datasets(), st.permutations(["voc", "coco", "yolo"]))
def test_any_dataset_survives_every_format(dataset, route):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        expected = write_as_coco(source, *dataset)
        for step, to in enumerate(route):
            source = convert_annotations(source, Path(folder, to), to).destination
            loaded = load_dataset(source)
            assert loaded.classes == dataset[0]
            assert sum(map(len, loaded.splits.values())) == len(expected)
            for name, samples in loaded.splits.items():
                for sample in samples:
                    split, size, objects = expected[sample.path.read_bytes()]
                    assert (name, (sample.width, sample.height)) == (split, size)
                    assert sample.labels.tolist() == objects[:, 0].tolist()
                    np.testing.assert_allclose(sample.boxes, objects[:, 1:5], atol=0.001, rtol=0)
                    if "yolo" not in route[: step + 1]:
                        assert sample.difficult.tolist() == objects[:, 5].tolist()


YOLO = {"images/a.jpg": JPEG, "labels/a.txt": rows(CAT, DOG), "t.txt": "images/a.jpg\n"}
VOC = {"a.jpg": JPEG, "a.xml": xml(CAT, DOG, extra="<difficult>0</difficult>"), "ImageSets/Main/train.txt": "a\n"}
COCO = coco({"a.jpg": [CAT, DOG]}, area=4, iscrowd=0, segmentation=[[1, 2, 3, 4, 5, 6]], attributes={"rotation": 0})
ULTRALYTICS = YOLO | {"data.yaml": "path: .\ntrain: t.txt\nnc: 2\nnames: [cat, dog]\n"}
VICTIMS = {
    "a.xml": VOC,
    "ImageSets/Main/train.txt": VOC,
    "a.json": {"a.jpg": JPEG, "a.json": json.dumps(COCO)},
    "labels/a.txt": YOLO,
    "t.txt": ULTRALYTICS,
    "data.yaml": ULTRALYTICS,
    "obj.data": YOLO | {"obj.data": "classes = 2\ntrain = t.txt\nnames = obj.names\n", "obj.names": "cat\ndog\n"},
}
SPLINTERS = [
    b"",
    b"\n",
    b" ",
    b"-",
    b"1e999",
    b"nan",
    b"9" * 400,
    b"\0",
    b"\xff",
    b"../",
    b"[",
    b"{}",
    b'"',
    b"<",
    b"*x",
]
DAMAGE = st.tuples(st.integers(0, 999), st.integers(0, 12), st.sampled_from(SPLINTERS) | st.binary(max_size=3))
JSON_VALUES = [None, True, -1, 1e308, 10**400, float("nan"), "", "x" * 300, "\ud800", "/", [], [[]], [None] * 4, {}]


def loads_soundly_or_is_refused(files):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(YoloError):
        dataset = load_dataset(write(Path(folder, "in"), files))
        for sample in dataset.split("+".join(dataset.splits)):
            assert (sample.boxes >= 0).all()
            assert (sample.boxes[:, :2] < sample.boxes[:, 2:]).all()
            assert (sample.boxes[:, 2:] <= (sample.width, sample.height)).all()
            assert (sample.labels < len(dataset.classes)).all()


@pytest.mark.parametrize("name", VICTIMS)
@settings(max_examples=50)
@given(st.lists(DAMAGE, min_size=1, max_size=3))
def test_any_damaged_file_loads_or_is_refused(name, damage):
    data = VICTIMS[name][name].encode()
    for place, length, splinter in damage:
        start = place % (len(data) + 1)
        data = data[:start] + splinter + data[start + length :]
    loads_soundly_or_is_refused(VICTIMS[name] | {name: data})


@pytest.mark.parametrize("section", ["images", "annotations", "categories"])
def test_any_value_in_a_coco_field_loads_or_is_refused(section):
    first, *rest = COCO[section]
    for value in JSON_VALUES:
        for item in [value, *(first | {key: value} for key in first)]:
            loads_soundly_or_is_refused({"a.jpg": JPEG, "a.json": COCO | {section: [item, *rest]}})
