"""Published answers, from the files through the loader, the readers and the scorer."""

import numpy as np
import pytest

from yolov1_cli.annotations import convert_annotations, load_dataset
from yolov1_cli.boxes import Detections
from yolov1_cli.metrics import detection_writer, read_detections, score, verify

pytestmark = pytest.mark.realdata


def test_coco_sample_detections(real_data):
    data = load_dataset(real_data("coco_scoring") / "instances.json")
    ((split, samples),) = data.splits.items()
    detections = read_detections(real_data("coco_scoring") / "detections.json", data, split, samples)
    scores = score(samples, detections, data.classes)
    precision = [0.504581, 0.696973, 0.572982, 0.585626, 0.519400, 0.501398]
    recall = [0.386813, 0.593680, 0.595353, 0.639811, 0.566421, 0.564291]
    assert list(scores.coco.values()) == pytest.approx(precision + recall, abs=1e-6)
    assert verify(data, split, samples, detections, scores)["difference"] < 1e-12


def test_voc2007_test_detections(real_data):
    data = load_dataset(real_data("voc07_scoring") / "VOC2007")
    samples = data.split("test")
    detections = read_detections(real_data("voc07_scoring") / "detections", data, "test", samples)
    scores = score(samples, detections, data.classes)
    assert (scores.images, sum(map(len, detections))) == (4952, 87765)
    assert sum(row["objects"] for row in scores.classes.values()) == 12032
    assert scores.map["voc07"] == pytest.approx(0.677483, abs=2e-4)
    assert scores.map["voc12"] == pytest.approx(0.696758, abs=2e-5)
    assert (scores.coco["AP"], scores.coco["AP50"]) == pytest.approx((0.286070, 0.612232), abs=2e-6)


def test_every_saved_format_scores_the_same_on_every_dataset_format(real_data, tmp_path):
    random = np.random.default_rng(0)
    data = load_dataset(real_data("BCCD"))
    samples, names = data.split("test"), data.classes[::-1]
    detections = [
        Detections(
            (image.boxes + random.normal(0, 3, image.boxes.shape)).round(2),
            random.random(len(image.labels)).round(6),
            image.labels,
        )
        for image in samples
    ]
    expected = score(samples, detections, data.classes).map
    assert 0.5 < expected["coco"] < 0.9
    formats = ["json", "csv", "coco", "voc", "yolo"]
    for format in formats:
        with detection_writer(format, tmp_path / format, names) as write:
            for image, found in zip(samples, detections):
                flipped = Detections(found.boxes, found.scores, len(names) - 1 - found.labels)
                write(str(image.path), image.path.stem, image.width, image.height, flipped)
    for target in ("voc", "coco", "yolo"):
        convert_annotations(real_data("BCCD"), tmp_path / f"as_{target}", target)
        other = load_dataset(tmp_path / f"as_{target}")
        images = other.split("test")
        for format in formats:
            back = read_detections(tmp_path / format, other, "test", images)
            assert score(images, back, other.classes).map == pytest.approx(expected, abs=1e-9), (target, format)
