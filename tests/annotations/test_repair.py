import numpy as np
import pytest
from layouts import CAT, JPEG, coco, contents, kinds, picture, rows, write, xml
from PIL import Image, ImageOps

from yolov1_cli import YoloError, load_dataset
from yolov1_cli.annotations import require_images, require_sizes, summarise


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_exif_rotation_turn_with_the_image(tmp_path, orientation):
    mask = Image.new("L", (100, 50))
    mask.paste(255, CAT[1:])
    mask.getexif()[0x0112] = orientation
    dataset = load_dataset(write(tmp_path, {"a.jpg": picture(orientation=orientation), "a.xml": xml(CAT)}))
    (sample,) = dataset.splits["train"]
    assert (sample.width, sample.height) == (50, 100)
    assert sample.boxes.tolist() == [list(ImageOps.exif_transpose(mask).getbbox())]
    assert kinds(dataset) == {"wrong declared size"}


def test_boxes_drawn_upright_stay(tmp_path):
    dataset = load_dataset(write(tmp_path, {"a.jpg": picture(orientation=6), "a.xml": xml(CAT, size=(50, 100))}))
    assert contents(dataset) == {"train": {"a": [CAT]}}
    assert dataset.warnings == []


def test_ids_areas_and_flags_stay_with_their_boxes_when_others_are_dropped(tmp_path):
    document = coco({"a.jpg": [("dog", 5, 5, 5, 9), CAT, CAT, CAT]})
    document["annotations"][3] |= {"iscrowd": 1, "area": 77}
    dataset = load_dataset(write(tmp_path, {"a.json": document, "a.jpg": JPEG}))
    (sample,) = dataset.splits["train"]
    assert (sample.annotation_ids, sample.areas.tolist(), sample.crowd.tolist()) == ([2, 4], [400, 77], [False, True])
    assert kinds(dataset) == {"empty box", "repeated box"}


def test_fractions_in_a_pixel_format_are_noticed(tmp_path):
    write(tmp_path, {"a.json": coco({"a.jpg": [("cat", 0.1, 0.2, 0.5, 0.6)]}), "a.jpg": JPEG})
    assert kinds(load_dataset(tmp_path)) == {"boxes look like fractions"}


def test_a_listed_image_that_is_absent_is_kept_and_stops_the_jobs_that_need_it(tmp_path):
    files = {"data.yaml": "train: t.txt\nnames: [cat]", "t.txt": "images/a.jpg\nimages/gone.jpg", "images/a.jpg": JPEG}
    dataset = load_dataset(write(tmp_path, files | {"labels/a.txt": rows(CAT), "labels/gone.txt": rows(CAT)}))
    present, absent = dataset.splits["train"]
    assert (absent.readable, absent.sized) == (False, False)
    assert np.allclose(absent.boxes / absent.width, [[0.1, 0.1, 0.3, 0.5]])
    for require in (require_images, require_sizes):
        require([present])
        with pytest.raises(YoloError, match=r"gone\.jpg"):
            require([present, absent])


def test_many_warnings_of_a_kind_become_a_count(tmp_path):
    dataset = load_dataset(write(tmp_path, {"a.json": coco({f"{index}.jpg": [CAT] for index in range(9)})}))
    (text,) = summarise(dataset.warnings)
    assert text.startswith("image absent (9)")
    assert text.count(".jpg") == 3
