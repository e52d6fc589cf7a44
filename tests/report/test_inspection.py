import io
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from layouts import CAT, DOG, JPEG, write, xml
from PIL import Image

from yolov1_cli import load_dataset
from yolov1_cli.report.drawing import class_colour
from yolov1_cli.report.inspection import contact_sheet, inspect_dataset


def scene(seed, codec="JPEG"):
    blocks = np.random.default_rng(seed).integers(0, 256, (5, 10, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(blocks).resize((400, 200), Image.Resampling.BICUBIC).save(buffer, codec, quality=90)
    return buffer.getvalue()


def test_counts_sizes_and_lost_objects(tmp_path):
    kitten = ("kitten", 11, 6, 29, 24)  # the cat's centre
    files = {
        "train/a.xml": xml(CAT, kitten, DOG),
        "train/b.xml": xml(),
        "val/c.xml": xml(DOG, extra="<difficult>1</difficult>"),
    }
    write(tmp_path, files | dict.fromkeys(["train/a.jpg", "train/b.jpg", "train/new.jpg", "val/c.jpg"], JPEG))
    report = inspect_dataset(load_dataset(tmp_path), decode=False)
    assert report["splits"]["train"] == {
        "images": 3,
        "background": 1,
        "unlabelled": 1,
        "boxes": 3,
        "difficult": 0,
        "crowd": 0,
    }
    assert report["splits"]["val"]["difficult"] == 1
    assert report["classes"]["dog"]["boxes"] == {"train": 1, "val": 1}
    assert report["classes"]["cat"]["side"]["median"] == 20
    assert report["box_sizes"] == {"small": 2, "medium": 2, "large": 0}
    assert {name: row["lost"] for name, row in report["grids"][0]["classes"].items()} == {
        "cat": 0,
        "dog": 0,
        "kitten": 1,
    }


def test_copies_across_splits_and_cut_off_images_are_found(tmp_path):
    images = {"train/a.jpg": scene(0), "val/renamed.jpg": scene(0), "test/resaved.png": scene(0, "PNG")}
    images |= {"train/b.jpg": scene(1), "train/b2.jpg": scene(1), "val/a.jpg": scene(2), "val/cut.jpg": scene(3)[:2000]}
    write(tmp_path, images | {name[:-3] + "xml": xml(CAT, size=(400, 200)) for name in images})
    report = inspect_dataset(load_dataset(tmp_path))
    (group,) = report["repeated"]
    assert [member["path"] for member in group] == [str(tmp_path / name) for name in list(images)[:3]]
    assert [(item["kind"], item["path"]) for item in report["warnings"]] == [
        ("image does not decode", str(tmp_path / "val/cut.jpg"))
    ]


def test_the_sheet_shows_a_rare_class(tmp_path):
    for index in range(60):
        write(tmp_path, {f"{index}.jpg": JPEG, f"{index}.xml": xml(DOG if index == 41 else CAT)})
    sheet = contact_sheet(load_dataset(tmp_path))
    assert all((sheet == class_colour(label)).all(axis=2).any() for label in (0, 1))


@pytest.mark.realdata
def test_the_grid_report_agrees_with_a_plain_count_on_bccd(real_data):
    root = real_data("BCCD")
    report = inspect_dataset(load_dataset(root), decode=False)
    stems = (root / "ImageSets/Main/train.txt").read_text().split()
    documents = [ElementTree.parse(root / f"Annotations/{stem}.xml") for stem in stems]
    for grid in report["grids"]:
        objects, lost, taken = Counter(), Counter(), set()
        for index, document in enumerate(documents):
            for item in document.iter("object"):
                x0, y0, x1, y1 = (int(item.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax"))
                cell = index, (x0 - 1 + x1) * grid["size"] // (2 * 640), (y0 - 1 + y1) * grid["size"] // (2 * 480)
                objects[item.findtext("name")] += 1
                lost[item.findtext("name")] += cell in taken
                taken.add(cell)
        found = {name: (row["objects"], row["lost"]) for name, row in grid["classes"].items()}
        assert found == {name: (objects[name], lost[name]) for name in objects}, grid["size"]


def test_the_sheet_of_wide_images_has_no_empty_bands(tmp_path):
    for index in range(12):
        write(tmp_path, {f"{index}.jpg": scene(index), f"{index}.xml": xml(CAT)})
    background = (contact_sheet(load_dataset(tmp_path)) == 32).all(axis=2)
    assert background.mean() < 0.1
