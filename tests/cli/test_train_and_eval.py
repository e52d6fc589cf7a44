import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

from yolov1_cli import convert_annotations, load_dataset


def test_train_then_bare_eval_and_predict(cli, data):
    trained = json.loads(cli("train", *tiny.arguments(data), "--epochs", 2, "--json").out)
    assert (trained["run"], trained["weights"], trained["epochs"]) == (
        "runs/train/1",
        "runs/train/1/best.safetensors",
        2,
    )
    Path("runs/train/2").mkdir()  # a run that has no weights yet

    scored = cli("eval", "--json", "--verify")
    assert "runs/train/1/best.safetensors" in scored.err
    assert json.loads(scored.out)["map"] == pytest.approx(trained["map"], abs=1e-3)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["train"]
    assert "all (mAP)" in cli("eval").out
    predicted = json.loads(cli("predict", data / "images/val/val0.png", "--conf", 0, "--json").out)
    assert predicted["width"] == 64
    assert predicted["detections"][0]["class"] in ("red", "blue")


def test_eval_scores_the_recorded_holdout_even_after_the_data_grows(cli, tmp_path):
    data = tiny.write_dataset(tmp_path / "data", (("train", 20),))
    cli("train", *tiny.arguments(data), "--epochs", 1)
    before = json.loads(cli("eval", "--json").out)
    tiny.write_dataset(data, (("train", 40),))
    assert (before["images"], before["split"]) == (2, "holdout")
    assert json.loads(cli("eval", "--json").out) == before
    whole = cli("eval", "--data", shutil.copytree(data, "copy"), "--json")
    assert json.loads(whole.out)["images"] == 40
    assert "trained on 18 of the 40" in whole.err


def test_a_named_split_is_scored_as_it_is_now(cli, data):
    cli("train", *tiny.arguments(data), "--epochs", 1)
    tiny.write_dataset(data, (("train", 14), ("val", 8)))
    assert [scores(cli, *more)["images"] for more in ([], ["--split", "val"])] == [5, 8]
    assert cli("eval", "--split", "holdout").code == 1


def test_our_own_output_is_not_part_of_the_dataset_that_it_lies_in(cli, data, trained):
    (data / "data.yaml").unlink()
    cli("predict", data / "images", "--weights", trained, "--format", "yolo", "--out", data / "runs/predict/1")
    dataset = load_dataset(data)
    assert {name: len(samples) for name, samples in dataset.splits.items()} == {"train": 14, "val": 5}
    assert [warning.kind for warning in dataset.warnings] == ["no class names"]


def scores(cli, *arguments):
    result = cli("eval", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_a_model_scores_the_same_on_every_format_and_from_its_saved_detections(cli, trained):
    ours = scores(cli, "--weights", trained, "--split", "test", "--out", "saved")
    assert ours["images"] == 7
    assert ours["map"]["voc12"] > 0.8
    assert json.loads(Path("saved/scores.json").read_text()) == ours
    for format in "voc", "coco", "yolo":
        convert_annotations(trained.parent / "data", Path(format), format)
        for source in ("--weights", trained), ("--detections", "saved/predictions.jsonl"):
            assert scores(cli, *source, "--data", format, "--split", "test")["map"] == pytest.approx(ours["map"])


def test_classes_are_matched_by_name(cli, trained):
    data = Path(shutil.copytree(trained.parent / "data", "copy"))
    right = scores(cli, "--weights", trained, "--data", data)["classes"]
    for label in data.glob("labels/*/*.txt"):
        label.write_text({"0": "1", "1": "0"}[label.read_text()[0]] + label.read_text()[1:])
    listing = (data / "data.yaml").read_text()
    (data / "data.yaml").write_text(listing.replace("red, blue", "navy, red"))
    result = cli("eval", "--weights", trained, "--data", data, "--json")
    classes = json.loads(result.out)["classes"]
    assert (classes["red"], classes["navy"]["voc12"]) == (right["red"], 0)
    assert "navy" in result.err
    (data / "data.yaml").write_text(listing.replace("red, blue", "navy, pink"))
    assert "none of its classes" in cli("eval", "--weights", trained, "--data", data).err


def test_eval_stops_at_an_image_that_does_not_decode(cli, trained, data):
    broken = data / "images/val/val3.png"
    broken.write_bytes(broken.read_bytes()[:200])
    result = cli("eval", "--weights", trained, "--data", data)
    assert (result.code, result.out) == (1, "")
    assert "val3.png" in result.err


def test_no_detections_score_nothing(cli, data):
    Path("none.json").write_text("[]")
    assert scores(cli, "--detections", "none.json", "--data", data)["map"] == {"voc07": 0, "voc12": 0, "coco": 0}


@pytest.mark.parametrize(
    ("arguments", "code", "mentions"),
    [
        (["train"], 1, "--data"),
        (["train", "--config", "voc.yaml"], 1, "--download"),
        (["train", "--config", "vco.yaml"], 1, "voc.yaml"),
        (["train", "--data", "nowhere"], 1, "nowhere"),
        (["train", "--set", "train.lrr=1"], 1, "'lr'"),
        (["train", "--set", "lr=1"], 1, "train.lr"),
        (["train", "--resume"], 1, "no run"),
        (["train", "--set", "lr"], 2, "KEY=VALUE"),
        (["train", "--epochs", "1", "--time", "1m"], 2, "Give one"),
        (["train", "--resume", "--config", "voc.yaml"], 2, "--resume"),
        (["eval"], 1, "yolov1 train"),
        (["eval", "--detections", "a.json"], 1, "--data"),
        (["eval", "--detections", "a.json", "--weights", "b"], 2, "Give one"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(cli, arguments, code, mentions):
    result = cli(*arguments)
    assert (result.code, result.out) == (code, "")
    assert mentions in result.err
    assert not list(Path().iterdir())


def test_work_without_a_network_never_imports_torch(data, tmp_path):
    (tmp_path / "none.json").write_text("[]")
    for command in (
        "--help",
        "train --help",
        "check data",
        "convert-annotations data voc --to voc",
        ("eval --detections none.json --data data"),
    ):
        arguments = [sys.executable, "-X", "importtime", "-m", "yolov1_cli", *command.split()]
        imports = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        assert "yolov1_cli.cli" in imports
        assert " torch\n" not in imports


def test_train_ends_by_naming_its_report(cli, data):
    last = cli("train", *tiny.arguments(data), "--epochs", 1).out.splitlines()[-1]
    assert last == f"Report: {Path('runs/train/1/report.html')}"
