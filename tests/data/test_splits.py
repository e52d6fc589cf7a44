import shutil

import pytest
import tiny

from yolov1_cli import YoloError, convert_annotations, load_dataset
from yolov1_cli.config import DataConfig
from yolov1_cli.data.splits import training_splits


def split(path, seed=0, **settings):
    return training_splits(load_dataset(path), DataConfig(path=path, **settings), seed)


def names(samples):
    return {sample.path.name for sample in samples}


def test_a_holdout_is_seeded_and_never_taken_from_test(tmp_path):
    data = tiny.write_dataset(tmp_path, (("train", 30), ("test", 5)))
    first = split(data)
    assert (first.config.val, len(first.train), len(first.val)) == ("holdout", 27, 3)
    assert names(first.train) | names(first.val) == {f"train{index}.png" for index in range(30)}
    assert names(split(data).val) == names(first.val) != names(split(data, seed=1).val)
    with pytest.raises(YoloError, match="final scores"):
        split(data, val="test")


def test_training_on_trainval_means_no_validation(data, tmp_path):
    convert_annotations(data, tmp_path / "voc", "voc")
    chosen = split(tmp_path / "voc", train="trainval")
    assert (len(chosen.train), chosen.val, chosen.config.val) == (19, [], "none")


def test_a_copy_of_a_training_image_is_not_validated_on(data):
    shutil.copy(data / "images/train/train0.png", data / "images/val/val0.png")
    assert names(split(data).val) == {f"val{index}.png" for index in range(1, 5)}


def test_a_val_split_that_is_the_training_split_gives_way_to_a_holdout(data):
    (data / "data.yaml").write_text("train: images/train\nval: images/train\nnames: [red, blue]\n")
    chosen = split(data)
    assert chosen.config.val == "holdout"
    assert len(names(chosen.train) | names(chosen.val)) == len(chosen.train) + len(chosen.val) == 14


def test_a_val_split_with_no_objects_gives_way_to_a_holdout(data):
    for label in (data / "labels/val").iterdir():
        label.write_text("")
    assert split(data).config.val == "holdout"


def test_many_unlabelled_images_need_a_decision(data):
    for index in range(2):
        (data / f"labels/train/train{index}.txt").unlink()
    assert len(split(data).train) == 14
    (data / "labels/train/train2.txt").unlink()
    with pytest.raises(YoloError, match=r"3 of the 14.*data\.unlabelled=background.*data\.unlabelled=skip"):
        split(data)
    assert [len(split(data, unlabelled=choice).train) for choice in ("background", "skip")] == [14, 11]


def test_a_listed_image_that_is_absent_stops_training(data, tmp_path):
    convert_annotations(data, tmp_path / "coco", "coco")
    next((tmp_path / "coco").rglob("train5.png")).unlink()
    with pytest.raises(YoloError, match=r"train5\.png"):
        split(tmp_path / "coco")
