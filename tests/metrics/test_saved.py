import csv
import json
from pathlib import Path

import numpy as np
import pytest
from metrics.references import Scene, found, pycocotools, sample

from yolov1_cli.annotations.records import CocoSource, Dataset
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics import detection_record, detection_writer, read_detections, score

FORMATS = ["json", "csv", "coco", "voc", "yolo"]
NAMES = [
    "traffic light",
    "light",
    "traffic_light",
    "../up/down",
    "=1+1",
    "'=x",
    "Cat",
    "cat",
    'a,"b"',
    "50%25",
    "猫",
    "x\ny",
]
BOX = [10, 20, 50, 80]


def dataset(classes=("cat", "traffic_light"), format="voc"):
    splits = {"test": [sample([], id="000007"), sample([], id="my photo")], "train": [sample([], id="other")]}
    return Dataset(Path("data"), format, list(classes), splits)


def read(path, data=None):
    data = data or dataset()
    return read_detections(path, data, "test", data.splits["test"])


def save(format, folder, classes, samples, detections):
    with detection_writer(format, folder, classes) as write:
        for number, (image, boxes) in enumerate(zip(samples, detections)):
            write(str(image.path), "classes" if number == 0 else f"name {number}", 640, 480, boxes)


def table(detections):
    return [sorted(zip(d.labels.tolist(), d.scores.tolist(), d.boxes.round(9).tolist())) for d in detections]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_reads_back_by_class_name_and_path(format, tmp_path):
    scene = Scene(3, classes=len(NAMES), shift=0.125)
    for number, image in enumerate(scene.samples):
        image.path = Path(f"=day {number // 2}", f"shot.1.{('jpg', 'png')[number % 2]}")
    scene.detections[2] = found([], [])
    truth = [found(d.boxes, d.scores.round(3), d.labels) for d in scene.detections]
    reversed_ = [found(d.boxes, d.scores, len(NAMES) - 1 - d.labels) for d in truth]
    save(format, tmp_path / "out", NAMES[::-1], scene.samples, reversed_)

    back = read(tmp_path / "out", Dataset(Path("data"), "voc", NAMES, {"test": scene.samples}))
    assert table(back) == table(truth)
    assert score(scene.samples, back, NAMES) == score(scene.samples, truth, NAMES)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {tmp_path / "out"}
    assert len({path.name.casefold() for path in written}) == len(written)


@pytest.mark.parametrize("format", FORMATS)
def test_files_are_whole_after_every_image_and_start_afresh(format, tmp_path):
    for _ in range(2):
        with detection_writer(format, tmp_path, ["cat", "unused"]) as write:
            write("000007.jpg", "000007", 640, 480, found([], []))
            write("my photo.jpg", "my photo", 640, 480, found([BOX], [0.5]))
            assert table(read(tmp_path)) == [[], [(0, 0.5, BOX)]]


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_that_found_nothing_reads_back(format, tmp_path):
    save(format, tmp_path, ["cat"], dataset().splits["test"], [found([], [])] * 2)
    assert [image.boxes.shape for image in read(tmp_path)] == [(0, 4), (0, 4)]


@pytest.mark.parametrize(
    ("format", "name", "line"),
    [
        ("voc", "comp4_det_test_cat.txt", "000007 0.5 11.0 21.0 50.0 80.0"),
        ("yolo", "000007.txt", "0 0.3 0.25 0.4 0.3 0.5"),
        ("csv", "predictions.csv", "000007.jpg,,100,200,cat,0,0.5,10.0,20.0,50.0,80.0"),
    ],
)
def test_written_lines(format, name, line, tmp_path):
    with detection_writer(format, tmp_path, ["cat"]) as write:
        write("000007.jpg", "000007", 100, 200, found([BOX], [0.5]))
    assert (tmp_path / name).read_text().splitlines()[-1] == line


def test_the_record_has_short_plain_numbers():
    detections = found([BOX], [0.5], [1])
    detections = type(detections)(np.float32([[0.1, 2, 3, 4]]), np.float32([0.25]), detections.labels)
    assert json.loads(json.dumps(detection_record("a.mp4", 8, 6, detections, ["cat", "dog"], frame=0))) == {
        "source": "a.mp4",
        "frame": 0,
        "width": 8,
        "height": 6,
        "detections": [{"class": "dog", "label": 1, "score": 0.25, "box": [0.1, 2, 3, 4]}],
    }


def test_csv_holds_no_formula(tmp_path):
    with detection_writer("csv", tmp_path, ["=1+1"]) as write:
        write("@a.jpg", "a", 9, 9, found([[-1, 0, 5, 5]], [0.5]))
    (row,) = csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines())
    assert (row["source"], row["class"], row["x_min"]) == ("'@a.jpg", "'=1+1", "-1.0")


def test_pycocotools_loads_our_coco_results(tmp_path):
    with detection_writer("coco", tmp_path, ["cat"]) as write:
        write("000007.jpg", "000007", 640, 480, found([BOX], [0.5]))
    truth = {"id": 1, "image_id": 7, "category_id": 1, "bbox": [10, 20, 40, 60], "area": 2400, "iscrowd": 0}
    document = {"images": [{"id": 7}], "categories": [{"id": 1}], "annotations": [truth]}
    assert pycocotools(document, str(tmp_path / "predictions.json")).stats[0] == pytest.approx(1)


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name if name.endswith(("json", "csv")) else folder


def entry(**changes):
    return json.dumps([{"image_id": "000007", "category_id": 2, "bbox": [-16, 0, 64, 48], "score": 1.5} | changes])


@pytest.mark.parametrize(
    "files",
    [
        {"r.json": entry()},
        {"r.json": entry(image_id=7, category_id="2").encode("utf-16")},
        {"r.json": entry(image_id=99, file_name="C:\\x\\000007.jpg", category_id=9, category_name="traffic_light")},
        {"comp3_det_val_traffic_light.txt": "\ufeff\r\n000007\t1.5  -15 1 48 48 \r\n", "README.txt": "notes"},
        {"det_test_traffic_light.txt": "000007 1.5 -15 1 48 48", "det_train_cat.txt": "other 1 1 1 2 2"},
        {"labels/000007.txt": "1.0 0.025 0.05 0.1 0.1 1.5\n", "labels/._000007.txt": b"\xff"},
        {"000007.txt": "0 0.025 0.05 0.1 0.1 1.5\n", "classes.txt": "\ufefftraffic_light\r\ndog\r\n"},
        {
            "a.csv": "\ufeffscore,class,source,x_min,y_min,x_max,y_max\r\n"
            "1.5,traffic_light,000007.jpg,-16,0,48,48\r\n,,,,,,"
        },
    ],
)
def test_files_from_other_tools_are_read_and_not_repaired(files, tmp_path):
    assert table(read(put(tmp_path, files))) == [[(1, 1.5, [-16, 0, 48, 48])], []]


def test_coco_ids_are_those_of_the_annotation_file(tmp_path):
    data = dataset(format="coco")
    data.coco["test"] = CocoSource(Path("x.json"), {"cat": 2, "traffic_light": 1})
    data.splits["test"][1].id = 7
    assert [image.labels.tolist() for image in read(put(tmp_path, {"r.json": entry(image_id="7")}), data)] == [[], [0]]


def test_an_inverted_box_is_kept_with_a_warning(tmp_path, caplog):
    assert read(put(tmp_path, {"r.json": entry(bbox=[9, 9, -4, 4])}))[0].boxes.tolist() == [[9, 9, 5, 13]]
    assert "negative width" in caplog.text


LINE = '{"source": "%s", "detections": [{"class": "cat", "score": 1, "box": [1, 2, 3, 4]}]}\n'
HEADER = "source,class,score,x_min,y_min,x_max,y_max\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"r.json": entry(image_id=8)}, r"r.json, entry 1: the image '8' is not in the split 'test'"),
        ({"r.json": entry(image_id="other")}, r"entry 1: .* Pass --split train"),
        ({"r.json": entry(category_id=0)}, r"entry 1: the data has no category id 0 \(1 is cat"),
        ({"r.json": entry(score=float("nan"))}, r"entry 1: nan is not"),
        ({"r.json": entry(score=True)}, r"entry 1: True is not"),
        ({"r.json": entry(bbox=[1, 2, None, 10**400])}, r"entry 1: None is not"),
        ({"r.json": entry(bbox=[1, 2, 3])}, r"entry 1: needs"),
        ({"r.json": entry(bbox="1234")}, r"entry 1: needs"),
        ({"r.json": "[3]"}, r"entry 1: needs"),
        ({"r.json": "\n" + entry()[:-9]}, r"r.json, line 2, column \d+: not valid JSON"),
        ({"r.json": "[" * 100_000}, r"r.json: is nested too deeply"),
        ({"r.json": b"[\xff\xff]"}, r"r.json: byte 1"),
        ({"r.json": ""}, r"r.json, line 1: does not start"),
        ({"r.json": '{"images": [], "annotations": []}'}, r"r.json, line 1: .* COCO results, which are a list"),
        ({"r.json": LINE % "000007.jpg" + LINE % "x.jpg"}, r"r.json, line 2: the image 'x.jpg'"),
        ({"r.json": LINE % "a/000007.jpg" + LINE % "b/000007.jpg"}, r"line 2: .* both match"),
        ({"r.json": LINE % "000007.jpg" + LINE[:20]}, r"line 2, column \d+: not valid JSON"),
        ({"a.csv": HEADER.replace(",", ";")}, r"a.csv, line 1: has no column 'source'"),
        ({"a.csv": HEADER + "\n000007.jpg,cat,1,2\n"}, r"a.csv, line 3: has 4 values"),
        ({"a.csv": HEADER + "000007.jpg,dog,1,1,2,3,4\n"}, r"a.csv, line 2: the data has no class 'dog'"),
        ({"comp4_det_test_cat.txt": "\n000007 0.5 1 2 3\n"}, r"cat.txt, line 2: has 5 values"),
        ({"comp4_det_test_cat.txt": "000007 1 1 2 3 4\n\n000007 1 1 inf 3 4"}, r"cat.txt, line 3: 'inf' is not"),
        ({"comp4_det_test_cat.txt": "7 1 1 2 3 4"}, r"cat.txt, line 1: the image '7'"),
        ({"comp4_det_test_big_cat.txt": "000007 1 1 2 3 4"}, r"line 1: the data has no class 'big_cat'"),
        ({"comp3_det_test_cat.txt": "", "comp4_det_test_cat.txt": ""}, r"same class as comp3"),
        ({"000007.txt": "0 0.5 0.5 0.1 0.1"}, r"000007.txt, line 1: has 5 values.*score"),
        ({"000007.txt": "0 50 50 10 10 0.9"}, r"000007.txt, line 1: the box is in pixels"),
        ({"000007.txt": "2 0.5 0.5 0.1 0.1 0.9"}, r"line 1: class 2 is not an index"),
        ({"000007.txt": "0.5 0.5 0.5 0.1 0.1 0.9"}, r"line 1: class 0.5 is not an index"),
        ({"8.txt": "0 0.5 0.5 0.1 0.1 0.9"}, r"8.txt, line 1: the image '8'"),
        ({"predictions.json": "[]", "000007.txt": ""}, r"holds both"),
        ({"photo.jpg": ""}, r"holds no detections"),
    ],
)
def test_a_fault_is_named_with_its_place(files, message, tmp_path):
    with pytest.raises(YoloError, match=message):
        read(put(tmp_path, files))


def test_a_stem_that_two_images_share_needs_its_folder(tmp_path):
    data = dataset()
    for image, folder in zip(data.splits["test"], "ab"):
        image.path = Path("images", folder, "1.jpg")
    row = "0 0.5 0.5 0.1 0.1 0.9"
    assert list(map(len, read(put(tmp_path, {"b/1.txt": row}), data))) == [0, 1]
    with pytest.raises(YoloError, match="could be"):
        read(put(tmp_path, {"1.txt": row}), data)


def test_fractions_need_the_size_of_the_image(tmp_path):
    data = dataset()
    data.splits["test"][0].sized = False
    with pytest.raises(YoloError, match="no size is declared"):
        read(put(tmp_path, {"000007.txt": "0 0.5 0.5 0.1 0.1 0.9"}), data)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(YoloError, match="nothing: cannot be read"):
        read(tmp_path / "nothing")
