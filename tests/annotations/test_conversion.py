import json
import shutil

import numpy as np
import pytest
import yaml
from layouts import CAT, DOG, JPEG, coco, contents, picture, write, xml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov1_cli import YoloError, convert_annotations, load_dataset

FORMATS = ["voc", "coco", "yolo"]
EXPECTED = {"train": {"a": [CAT, DOG], "b": []}, "val": {"c": [DOG]}}


@pytest.fixture
def pets(tmp_path):
    train, val = coco({"a.jpg": [CAT, DOG], "b.png": []}), coco({"c.jpg": [DOG]})
    train["annotations"][0] |= {"difficult": 1, "truncated": 1, "segmentation": [[1, 2, 3, 4, 5, 6]]}
    images = {"train/a.jpg": JPEG, "train/b.png": picture(codec="PNG"), "val/c.jpg": JPEG}
    return write(tmp_path / "pets", {"annotations/train.json": train, "annotations/val.json": val} | images)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("second", FORMATS)
@pytest.mark.parametrize("first", FORMATS)
def test_every_direction_keeps_splits_classes_and_boxes(tmp_path, pets, first, second):
    before = files_of(pets)
    convert_annotations(pets, tmp_path / "one", first)
    convert_annotations(tmp_path / "one", tmp_path / "two", second)
    dataset = load_dataset(tmp_path / "two")
    assert (dataset.format, dataset.classes, contents(dataset)) == (second, ["cat", "dog"], EXPECTED)
    assert dataset.warnings == []
    if "yolo" not in (first, second):
        sample = dataset.splits["train"][0]
        assert (sample.difficult.tolist(), sample.details) == ([True, False], [{"truncated": 1}, {}])
    assert files_of(pets) == before


def test_pycocotools_scores_the_output_against_itself_as_perfect(tmp_path):
    document = coco({"a.jpg": [CAT, DOG]}, [("cat", 17), ("dog", 90)], area=123.5)
    document["annotations"][0]["id"] = 0
    done = convert_annotations(write(tmp_path / "in", {"a.json": document}), tmp_path / "out", "coco")
    truth = COCO(tmp_path / "out/annotations/instances_train.json")
    assert [(item["category_id"], item["area"]) for item in truth.anns.values()] == [(17, 123.5), (90, 123.5)]
    scoring = COCOeval(truth, truth.loadRes([item | {"score": 1} for item in truth.anns.values()]), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)
    assert any("annotation ids" in what for what in done.not_carried)


def test_torchvision_opens_the_output(tmp_path, pets):
    from torchvision.datasets import VOCDetection

    convert_annotations(pets, tmp_path / "out", "voc")
    items = list(VOCDetection(tmp_path / "out", year="2007", image_set="trainval"))
    assert [image.size for image, _ in items] == [(100, 50)] * 3
    cat = items[0][1]["annotation"]["object"][0]
    assert (cat["difficult"], cat["bndbox"]) == ("1", {"xmin": "11", "ymin": "6", "xmax": "30", "ymax": "25"})


def test_yolo_output_has_the_ultralytics_layout(tmp_path, pets):
    convert_annotations(pets, tmp_path / "out", "yolo", rename={"cat": "no", "dog": "010"})
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())
    assert config == {"train": "images/train", "val": "images/val", "nc": 2, "names": {0: "no", 1: "010"}}
    assert np.loadtxt(tmp_path / "out/labels/val/c.txt").tolist() == [1, 0.65, 0.55, 0.5, 0.7]


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("names", [["trainval", "test"], ["test"], ["val"], ["train", "night"]])
def test_unusual_splits_keep_their_names(tmp_path, pets, names, to):
    convert_annotations(pets, tmp_path / "out", to, splits=dict.fromkeys(names, 1))
    assert list(load_dataset(tmp_path / "out").splits) == names


def test_what_is_not_carried_is_counted(tmp_path):
    source = write(tmp_path / "in", {"a.json": coco({"a.jpg": [CAT, DOG]}, iscrowd=1), "a.jpg": JPEG})
    assert convert_annotations(source, tmp_path / "voc", "voc").not_carried["crowd boxes, written as difficult"] == 2
    assert load_dataset(tmp_path / "voc").splits["train"][0].difficult.all()
    done = convert_annotations(source, tmp_path / "yolo", "yolo")
    assert (done.not_carried["crowd boxes, left out"], done.splits["train"]["boxes"]) == (2, 0)


@pytest.mark.parametrize(("images", "links", "files"), [("link", 3, 3), ("copy", 0, 3), ("none", 0, 0)])
def test_images_are_linked_copied_or_left_out(tmp_path, pets, images, links, files):
    convert_annotations(pets, tmp_path / "out", "coco", images=images)
    placed = list((tmp_path / "out").glob("images/*/*"))
    assert (sum(path.is_symlink() for path in placed), sum(path.is_file() for path in placed)) == (links, files)


@pytest.mark.parametrize("to", FORMATS)
def test_equal_names_never_overwrite_each_other(tmp_path, to):
    files = {}
    for index, name in enumerate(["x/a.jpg", "y/a.jpg", "z/A.png", "z/a_2.jpg"]):
        files[name] = picture(colour=(index * 60, 0, 0))
        files[name[:-3] + "xml"] = xml(("cat", index, 0, 20, 20))
    source = load_dataset(write(tmp_path / "in", files))
    convert_annotations(tmp_path / "in", tmp_path / "out", to, images="copy")
    before, after = (
        {sample.path.read_bytes(): sample.boxes[0, 0] for sample in dataset.splits["train"]}
        for dataset in (source, load_dataset(tmp_path / "out"))
    )
    assert len(after) == 4
    assert after == before


@pytest.mark.parametrize("to", FORMATS)
def test_names_from_the_data_stay_inside_the_destination(tmp_path, to):
    name = "../<b>&{x}: #"
    document = coco({"../../up.jpg": [(name, 1, 1, 9, 9)], "..": [], "notes.txt": []}, [(name, 1)])
    write(tmp_path / "a/b/in", {"a.json": document, "notes.txt": "private", "../../up.jpg": JPEG})
    before = files_of(tmp_path)
    convert_annotations(tmp_path / "a/b/in/a.json", tmp_path / "a/b/out", to, images="copy")
    assert load_dataset(tmp_path / "a/b/out").classes == [name]
    assert b"private" not in files_of(tmp_path / "a/b/out").values()
    shutil.rmtree(tmp_path / "a/b/out")
    assert files_of(tmp_path) == before


def test_a_failure_leaves_nothing_behind(tmp_path, pets, monkeypatch):
    copy = shutil.copyfile

    def fill_the_disk(source, target):
        if target.endswith("c.jpg"):
            raise OSError(28, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", fill_the_disk)
    with pytest.raises(YoloError, match="No space left"):
        convert_annotations(pets, tmp_path / "out", "yolo", images="copy")
    assert list(tmp_path.iterdir()) == [pets]


def test_the_source_is_never_overwritten_even_by_force(tmp_path, pets):
    for destination in (pets, pets / "inner", tmp_path):
        with pytest.raises(YoloError, match="overlaps the source"):
            convert_annotations(pets, destination, "coco", force=True)
    convert_annotations(pets, tmp_path / "linked", "coco")
    with pytest.raises(YoloError, match="an image of the source"):
        convert_annotations(tmp_path / "linked", pets, "coco", force=True)


@pytest.mark.realdata
def test_voc2007_test_survives_coco_and_back(tmp_path, real_data):
    source = real_data("voc07_scoring") / "VOC2007"
    convert_annotations(source, tmp_path / "coco", "coco")
    convert_annotations(tmp_path / "coco", tmp_path / "voc", "voc")
    before, after = (
        [(s.id, s.boxes.tolist(), s.labels.tolist(), s.difficult.tolist(), s.details) for s in data.splits["test"]]
        for data in (load_dataset(source), load_dataset(tmp_path / "voc"))
    )
    assert after == before
    flags = [flag for item in after for flag in item[3]]
    assert (len(flags), flags.count(False)) == (14976, 12032)


@pytest.mark.realdata
def test_real_coco_keeps_its_ids_and_areas(tmp_path, real_data):
    convert_annotations(real_data("coco_mini"), tmp_path / "out", "coco")
    before, after = (
        {
            a["id"]: [a["image_id"], a["category_id"], a["iscrowd"], a["area"], *a["bbox"]]
            for a in document["annotations"]
        }
        for document in (
            json.loads((real_data("coco_mini") / "annotations/instances_val2017.json").read_bytes()),
            json.loads((tmp_path / "out/annotations/instances_val.json").read_bytes()),
        )
    )
    assert after == before
