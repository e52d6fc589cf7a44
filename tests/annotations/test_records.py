import pytest
from layouts import CAT, JPEG, write, xml

from yolov1_cli import YoloError, load_dataset


def devkit(folder, **lists):
    stems = {stem for text in lists.values() for stem in text.split()}
    files = {f"{folder}/ImageSets/Main/{name}.txt": "\n".join(text.split()) for name, text in lists.items()}
    files |= {f"{folder}/JPEGImages/{stem}.jpg": JPEG for stem in stems}
    return files | {f"{folder}/Annotations/{stem}.xml": xml(CAT) for stem in stems}


def ids(dataset, name):
    return "".join(sample.id for sample in dataset.split(name))


def test_years_merge_and_can_be_picked(tmp_path):
    write(tmp_path, devkit("VOC2007", train="a", val="b", trainval="a b", test="c"))
    write(tmp_path, devkit("VOC2012", train="d", val="e", trainval="d e"))
    dataset = load_dataset(tmp_path)
    assert list(dataset.splits) == ["train", "val", "test"]
    assert dataset.warnings == []
    asked = [
        "train",
        "valid",
        "trainval",
        "2007/trainval",
        "2012/trainval+2007/trainval",
        "2007/test",
        "train+trainval",
    ]
    assert [ids(dataset, name) for name in asked] == ["ad", "be", "abde", "ab", "deab", "c", "adbe"]
    with pytest.raises(YoloError, match=r"no split '2012/test'.*2007/test"):
        dataset.split("2012/test")

    one_year = load_dataset(tmp_path / "VOC2007")
    assert ids(one_year, "2007/trainval") == "ab"
    with pytest.raises(YoloError):
        one_year.split("2012/trainval")
    with pytest.raises(YoloError):
        load_dataset(tmp_path / "VOC2012").split("2007/trainval")


def test_a_tree_with_no_year_stands_for_2007(tmp_path):
    dataset = load_dataset(write(tmp_path, devkit("pets", trainval="a b", test="c")))
    assert list(dataset.splits) == ["trainval", "test"]
    assert (ids(dataset, "2007/trainval"), ids(dataset, "2007/test")) == ("ab", "c")
    with pytest.raises(YoloError):
        dataset.split("2012/trainval")
