import json

import pytest
from layouts import CAT, DOG, JPEG, write, xml

from yolov1_cli import load_dataset


@pytest.fixture(autouse=True)
def source(tmp_path):
    for index in range(10):
        write(
            tmp_path / "in",
            {f"{index}.jpg": JPEG, f"{index}.xml": xml(CAT, DOG, DOG, extra="<difficult>1</difficult>")},
        )


def test_it_says_what_was_written_repaired_and_lost(cli):
    result = cli("convert-annotations", "in", "out", "--to", "YOLO")
    assert result.code == 0
    assert "train: 10 images, 20 boxes" in result.out
    assert "20 difficult flags" in result.out
    assert "warning: repeated box (10)" in result.err


def test_options_reach_the_output(cli):
    options = ["--merge", "cat,dog=pet", "--split", "train=80,valid=20", "--images", "copy", "--from", "voc", "--json"]
    report = json.loads(cli("convert-annotations", "in", "out", "--to", "coco", *options).out)
    assert report["splits"] == {"train": {"images": 8, "boxes": 16}, "val": {"images": 2, "boxes": 4}}
    assert report["classes"] == load_dataset("out").classes == ["pet"]
    assert len(report["warnings"]) == 10


def test_a_full_destination_needs_force(cli):
    command = ["convert-annotations", "in", "out", "--to", "voc"]
    assert [cli(*command).code, cli(*command).code, cli(*command, "--force").code] == [0, 1, 0]


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        (["--to", "csv"], 2, "voc"),
        (["--to", "voc", "--split", "train=0.8,val=0.1"], 2, "add up"),
        (["--to", "voc", "--rename", "cat"], 2, "NAME=VALUE"),
        (["--to", "voc", "--split", "../up=1"], 1, "cannot name a split"),
        (["--to", "voc", "--keep", "cow"], 1, "no class 'cow'"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(cli, tmp_path, options, code, text):
    result = cli("convert-annotations", "in", "out", *options)
    assert (result.code, result.out) == (code, "")
    assert text in result.err
    assert not (tmp_path / "out").exists()


def test_yolo_output_with_no_val_split_says_what_stands_in_for_it(cli):
    assert "val is images/train" in cli("convert-annotations", "in", "whole", "--to", "yolo").err
    cut = cli("convert-annotations", "in", "cut", "--to", "yolo", "--split", "train=0.9,val=0.1")
    assert cut.code == 0 and "no val split" not in cut.err
