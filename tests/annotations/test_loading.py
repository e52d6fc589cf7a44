import subprocess
import sys

import pytest
from layouts import CAT, DOG, JPEG, coco, contents, kinds, rows, write, xml

from yolov1_cli import YoloError, load_dataset

ONE = {"train": {"a": [CAT], "b": [DOG]}}
TWO = {"train": {"a": [CAT]}, "val": {"b": [DOG]}}
SAME_NAME = {"train": {"a": [CAT]}, "val": {"a": [DOG]}}
NAMES = "names: [cat, dog]\n"


def pairs(a, b, label_a=None, label_b=None, suffix=".txt"):
    """The cat's image and the dog's, and their label files. All are given without a suffix."""
    render = xml if suffix == ".xml" else rows
    return {
        f"{a}.jpg": JPEG,
        f"{b}.jpg": JPEG,
        (label_a or a) + suffix: render(CAT),
        (label_b or b) + suffix: render(DOG),
    }


def voc(*paths):
    return pairs(*paths, suffix=".xml")


MIRRORED = pairs("images/train/a", "images/val/b", "labels/train/a", "labels/val/b")
FLAT = pairs("images/a", "images/b", "labels/a", "labels/b") | {"classes.txt": "cat\ndog\n"}
DEVKIT = voc("JPEGImages/a", "JPEGImages/b", "Annotations/a", "Annotations/b")
ROBOFLOW_CATEGORIES = [
    {"id": 0, "name": "cat", "supercategory": "none"},
    {"id": 1, "name": "cat", "supercategory": "cat"},
    {"id": 2, "name": "dog", "supercategory": "cat"},
]

# name: files, the path to load, what it holds
LAYOUTS = {
    "labelImg XML beside images": (voc("a", "b"), "", ONE),
    "labelImg XML in folders of any name": (voc("shots/a", "shots/b", "boxes/a", "boxes/b"), "", ONE),
    "labelImg XML named after the whole file": (voc("a", "b", "a.jpg", "b.jpg"), "", ONE),
    "labelImg text beside images": (pairs("a", "b") | {"classes.txt": "cat\ndog\n"}, "", ONE),
    "labelImg names that differ by folder": (
        pairs("train/a", "val/b")
        | {"train/classes.txt": "cat\ndog", "val/classes.txt": "dog\ncat", "val/b.txt": rows(DOG, names=["dog"])},
        "",
        TWO,
    ),
    "the Annotations folder alone": (DEVKIT, "Annotations", ONE),
    "the images folder alone": (FLAT, "images", ONE),
    "the labels folder alone": (FLAT, "labels", ONE),
    "train_images and train_labels": (
        voc("train_images/a", "valid_images/a", "train_labels/a", "valid_labels/a"),
        "",
        SAME_NAME,
    ),
    "a folder for each class, one of them trains": (voc("train/cats/a", "val/train/b"), "", TWO),
    "CVAT VOC": (
        voc("JPEGImages/day 1/a", "JPEGImages/day 2/a", "Annotations/day 1/a", "Annotations/day 2/a")
        | {"ImageSets/Main/Train.txt": "day 1/a\n", "ImageSets/Main/Validation.txt": "day 2/a\n"}
        | {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:1,2,3::\ndog:4,5,6::\n"},
        "",
        SAME_NAME,
    ),
    "CVAT VOC with no split": (DEVKIT | {"ImageSets/Main/default.txt": "a\nb\n"}, "", ONE),
    "CVAT COCO": (
        {"annotations/instances_default.json": coco({"a.jpg": [CAT], "b.jpg": [DOG]}, attributes={"rotation": 0.0})}
        | {"images/default/a.jpg": JPEG, "images/default/b.jpg": JPEG},
        "",
        ONE,
    ),
    "CVAT Ultralytics": (
        pairs("images/Train/a", "images/Validation/a", "labels/Train/a", "labels/Validation/a")
        | {"data.yaml": "Train: Train.txt\nValidation: Validation.txt\npath: .\nnames:\n  0: cat\n  1: dog\n"}
        | {"Train.txt": "data/images/Train/a.jpg\n", "Validation.txt": "data/images/Validation/a.jpg\n"},
        "",
        SAME_NAME,
    ),
    "Label Studio YOLO": (FLAT | {"notes.json": {"categories": [{"id": 0, "name": "cat"}], "info": {}}}, "", ONE),
    "Label Studio COCO": (
        {"result.json": coco({"/data/upload/1/a.jpg": [CAT], "..\\..\\media\\upload\\1\\b.jpg": [DOG]})}
        | {"images/a.jpg": JPEG, "images/b.jpg": JPEG},
        "",
        ONE,
    ),
    "Roboflow VOC": (voc("train/a", "valid/a") | {"README.roboflow.txt": "Exported"}, "", SAME_NAME),
    "Roboflow Darknet": (
        pairs("train/a", "valid/b") | {"train/_darknet.labels": "cat\ndog", "valid/_darknet.labels": "cat\ndog"},
        "",
        TWO,
    ),
    "Roboflow COCO": (
        {"train/_annotations.coco.json": coco({"a.jpg": [CAT]}) | {"categories": ROBOFLOW_CATEGORIES}}
        | {"valid/_annotations.coco.json": coco({"a.jpg": [DOG]}) | {"categories": ROBOFLOW_CATEGORIES}}
        | {"train/a.jpg": JPEG, "valid/a.jpg": JPEG},
        "",
        SAME_NAME,
    ),
    "Roboflow YOLO below another dataset": (
        pairs("new/train/images/a", "new/valid/images/b", "new/train/labels/a", "new/valid/labels/b")
        | {"new/data.yaml": f"train: ../train/images\nval: ../valid/images\n{NAMES}roboflow:\n  version: 1\n"}
        | {"train/images/old.jpg": JPEG, "train/labels/old.txt": rows(DOG)},
        "new",
        TWO,
    ),
    "Ultralytics config in another folder": (
        {f"datasets/pets/{name}": content for name, content in MIRRORED.items()}
        | {"cfg/pets.yaml": f"path: ../datasets/pets\ntrain: [images/train]\nval: images/val\ntest: # none\n{NAMES}"},
        "cfg/pets.yaml",
        TWO,
    ),
    "Ultralytics pose": (
        MIRRORED
        | {"labels/train/a.txt": rows(CAT).strip() + " 0.9 0.9 0.8 0.8\n"}
        | {"data.yaml": f"train: images/train\nval: images/val\nkpt_shape: [2, 2]\n{NAMES}"},
        "",
        TWO,
    ),
    "Ultralytics with a run beside it": (
        MIRRORED | {"data.yaml": f"train: images/train\nval: images/val\n{NAMES}", "runs/train/args.yaml": "val: true"},
        "",
        TWO,
    ),
    "a config with names alone": (MIRRORED | {"data.yaml": NAMES}, "data.yaml", TWO),
    "Darknet with paths from another machine": (
        pairs("data/obj/a", "data/obj/b")
        | {"cfg/obj.data": "classes= 2\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n"}
        | {"data/train.txt": "/content/darknet/data/obj/a.jpg\n", "data/test.txt": "C:\\darknet\\data\\obj\\b.jpg\n"}
        | {"data/obj.names": "cat\ndog\n"},
        "cfg/obj.data",
        TWO,
    ),
    "lists with no config": (FLAT | {"train.txt": "./images/a.jpg\n", "valid.txt": "/old/images/b.jpg\n"}, "", TWO),
    "a photo named train": (
        pairs("train", "b") | {"classes.txt": "cat\ndog"},
        "",
        {"train": {"train": [CAT], "b": [DOG]}},
    ),
    "lists of image and label": (
        DEVKIT | {"train.txt": "JPEGImages/a.jpg Annotations/a.xml\n", "val.txt": "JPEGImages/b.jpg Annotations/b.xml"},
        "",
        TWO,
    ),
    "COCO with one folder of images, and ids that differ": (
        {"train.json": coco({"a.jpg": [CAT]}), "val.json": coco({"b.jpg": [DOG]}, [("dog", 1), ("cat", 2)])}
        | {"images/a.jpg": JPEG, "images/b.jpg": JPEG},
        "",
        TWO,
    ),
    "COCO cut from one year's folder": (
        {"annotations/train.json": coco({"a.jpg": [CAT]}), "annotations/val.json": coco({"b.jpg": [DOG]})}
        | {"train2017/a.jpg": JPEG, "train2017/b.jpg": JPEG, "annotations/captions_val.json": {"images": []}},
        "",
        TWO,
    ),
    "COCO with an outline and no box": (
        {"a.json": coco({"a.jpg": [CAT]}, bbox=[], segmentation=[[10, 5, 30, 9, 20, 25]]), "a.jpg": JPEG},
        "a.json",
        {"train": {"a": [CAT]}},
    ),
    "XML with a namespace, capitals and a wrapper": (
        voc("a", "b")
        | {"a.xml": xml(CAT).replace("<annotation>", '<annotation xmlns="urn:x">')}
        | {"b.xml": xml(DOG).replace("<object>", "<objects><Object>").replace("</object>", "</Object></objects>")},
        "",
        ONE,
    ),
    "labels renamed after labelling": (
        {"a.jpg": JPEG, "b.jpg": JPEG, "1.xml": xml(CAT, filename="a.jpg"), "b.xml": xml(DOG, filename="a.jpg")},
        "",
        ONE,
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_loads_as_it_is(tmp_path, name):
    files, source, expected = LAYOUTS[name]
    dataset = load_dataset(write(tmp_path, files) / source)
    assert contents(dataset) == expected
    assert dataset.classes == ["cat", "dog"]
    assert dataset.warnings == []


CONFIGURED = MIRRORED | {"data.yaml": f"train: images/train\nval: images/val\n{NAMES}"}
LISTED = DEVKIT | {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n"}

# kind of warning: files, text in the warning, what the dataset holds
TROUBLES = {
    "label file with no image": (CONFIGURED | {"labels/val/gone.txt": rows(CAT)}, "gone.txt", TWO),
    "labelled image in no split": (LISTED | {"JPEGImages/c.jpg": JPEG, "Annotations/c.xml": xml(CAT)}, "c.jpg", TWO),
    "unsupported picture format": (CONFIGURED | {"images/train/phone.HEIC": b"heic"}, "phone.HEIC", TWO),
    "image with no label file": (FLAT | {"images/c.jpg": JPEG}, "c.jpg", {"train": ONE["train"] | {"c": []}}),
    "folder left out": (DEVKIT | {"SegmentationClass/a.png": JPEG}, "SegmentationClass", ONE),
    "labels in another format": (voc("a", "b") | {"b.txt": rows(CAT)}, "b.txt", ONE),
    "split not found": (CONFIGURED | {"data.yaml": CONFIGURED["data.yaml"] + "test: ../test/images"}, "test", TWO),
    "empty split list": (LISTED | {"ImageSets/Main/test.txt": "\n"}, "test.txt", TWO),
    "split given twice": (FLAT | {"data.yaml": f"train: images\nval: images\n{NAMES}"}, "val", ONE),
    "class names disagree": (CONFIGURED | {"labels/val/classes.txt": "dog\ncat\n"}, "classes.txt", TWO),
    "blank line among names": (FLAT | {"classes.txt": "cat\n\ndog\n"}, "line 2", ONE),
    "wrong declared size": (DEVKIT | {"Annotations/a.xml": xml(CAT, size=(640, 480))}, "640 x 480", ONE),
    "image does not decode": (DEVKIT | {"JPEGImages/a.jpg": b"<html>"}, "a.jpg", ONE),
    "image absent": ({name: data for name, data in LISTED.items() if name != "JPEGImages/b.jpg"}, "b.jpg", TWO),
    "image in two splits": (LISTED | {"ImageSets/Main/train.txt": "a\nb\n"}, "b.jpg", TWO | ONE),
    "label file with two images": (FLAT | {"images/a.png": JPEG}, "a.png", ONE),
    "split lists disagree": (
        DEVKIT | {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/val.txt": "b\n"},
        "trainval",
        TWO,
    ),
    "no class names": (
        pairs("a", "b"),
        "by index",
        {"train": {"a": [("0", *CAT[1:])], "b": [("1", *DOG[1:])]}},
    ),
    "box far outside the image": (
        DEVKIT | {"Annotations/a.xml": xml(("cat", 10, 5, 300, 25))},
        "a.xml",
        {"train": {"a": [("cat", 10, 5, 100, 25)], "b": [DOG]}},
    ),
    "rotated box": (
        {"x.json": coco({"a.jpg": [CAT], "b.jpg": [DOG]}, attributes={"rotation": 30}), "a.jpg": JPEG, "b.jpg": JPEG},
        "x.json",
        ONE,
    ),
}


@pytest.mark.parametrize("kind", TROUBLES)
def test_trouble_gets_its_warning(tmp_path, kind):
    files, text, expected = TROUBLES[kind]
    dataset = load_dataset(write(tmp_path, files))
    assert contents(dataset) == expected
    assert kinds(dataset) == {kind}
    assert text in str(dataset.warnings[0]).replace(str(tmp_path), "")


REFUSALS = [
    ({"a.jpg": JPEG}, "no VOC, COCO or YOLO labels"),
    (FLAT | {"labels/a.txt": "0 0.5 0.5 0.2 0.2 0.93\n"}, r"a\.txt, line 1: has 6 values.*score"),
    (FLAT | {"labels/a.txt": "\n0 0,5 0,5 0,2 0,2\n"}, r"a\.txt, line 2.*0,5"),
    (FLAT | {"labels/a.txt": "cat 0.5 0.5 0.2 0.2\n"}, "class 'cat'"),
    (FLAT | {"labels/a.txt": "0 nan 0.5 0.2 0.2\n"}, "nan is not a fraction"),
    (FLAT | {"labels/a.txt": rows(CAT).encode("utf-16-le")}, "UTF-16"),
    (FLAT | {"obj.names": "dog\ncat\n"}, "classes.txt.*obj.names"),
    (CONFIGURED | {"data.yaml": "train: images/train\nnc: 3\n" + NAMES}, "3 classes but names 2"),
    (CONFIGURED | {"data.yaml": "train: images/train\nnames: {1: cat, 2: dog}"}, "numbered 0 to 1"),
    (CONFIGURED | {"data.yaml": "train: images/trian\n" + NAMES}, "images/trian"),
    (DEVKIT | {"Annotations/a.xml": xml(CAT).replace(">11<", ">11,5<")}, r"a\.xml, line 3.*11,5"),
    (DEVKIT | {"Annotations/a.xml": xml(CAT, extra="<difficult>maybe</difficult>")}, "maybe"),
    (DEVKIT | {"Annotations/a.xml": xml(CAT).replace(">30<", ">inf<")}, r"a\.xml: box 1"),
    (DEVKIT | {"ImageSets/Main/train.txt": "x\ny\n"}, "names no image"),
    ({"a.json": coco({"a.jpg": [CAT]}), "b.json": coco({"a.jpg": [DOG]}), "a.jpg": JPEG}, "the same images"),
    ({"a.json": coco({"a.jpg": [CAT]}, bbox="1234")}, r"annotations\[0\] \(id 1\).*bbox"),
    ({"a.json": coco({"a.jpg": [CAT]}, [("cat", 1), ("dog", 1)])}, "same id"),
    (voc("left/a", "right/a", "one/a", "two/a"), "may or may not belong"),
]


@pytest.mark.parametrize(("files", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_what_is_wrong_or_ambiguous_is_refused(tmp_path, files, message):
    with pytest.raises(YoloError, match=message):
        load_dataset(write(tmp_path, files))


SAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no final newline": str.rstrip,
}
WITH_LISTS = FLAT | {"data.yaml": "train: t.txt\nval: v.txt\nnames: classes.txt\n"}
WITH_LISTS |= {"t.txt": "images/a.jpg\n", "v.txt": "images/b.jpg\n"}


@pytest.mark.parametrize("files", [WITH_LISTS, LISTED], ids=["yolo", "voc"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_other_ways_of_saving_text_change_nothing(tmp_path, files, saving):
    saved = {name: SAVINGS[saving](data) if isinstance(data, str) else data for name, data in files.items()}
    assert contents(load_dataset(write(tmp_path, saved))) == TWO


@pytest.mark.parametrize("files", [WITH_LISTS, LISTED], ids=["yolo", "voc"])
def test_letter_case_of_paths_changes_nothing(tmp_path, files):
    shouted = {name if name.endswith(".jpg") else name.upper(): data for name, data in files.items()}
    assert contents(load_dataset(write(tmp_path, shouted))) == TWO


def test_format_can_be_named(tmp_path):
    write(tmp_path, voc("a", "b") | {"a.txt": rows(DOG), "b.txt": "", "classes.txt": "cat\ndog"})
    assert contents(load_dataset(tmp_path, "yolo")) == {"train": {"a": [DOG], "b": []}}
    with pytest.raises(YoloError, match="holds no coco labels"):
        load_dataset(tmp_path, "coco")


def test_one_stray_xml_file_does_not_outvote_the_text_files(tmp_path):
    dataset = load_dataset(write(tmp_path, FLAT | {"labels/a.xml": xml(DOG)}))
    assert (contents(dataset), kinds(dataset)) == (ONE, {"labels in another format"})


def test_a_link_back_up_the_tree_is_not_followed(tmp_path):
    write(tmp_path, FLAT)
    (tmp_path / "images" / "loop").symlink_to(tmp_path)
    assert contents(load_dataset(tmp_path)) == ONE


def test_loading_imports_neither_torch_nor_opencv(tmp_path):
    code = (
        "import sys, yolov1_cli; yolov1_cli.load_dataset(sys.argv[1]); assert not {'torch', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write(tmp_path, FLAT)], check=True)
