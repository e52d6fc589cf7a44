import json
import re
import shutil

import numpy as np
import pytest
from darknet_files import RELEASED, convs, detection, golden, net, write

from yolov1_cli import Detector, load_dataset
from yolov1_cli.model.importing.names import default_names

OUT = "--out", "out.safetensors"


@pytest.fixture
def files(tmp_path):
    return [shutil.copy(path, tmp_path / f"net{path.suffix}") for path in golden("a_bn")]


def refusal(cli, tmp_path, *arguments):
    result = cli("import-darknet", *arguments, *OUT)
    assert (result.code, result.out, (tmp_path / OUT[1]).exists()) == (1, "", False)
    return result.err


def test_the_report_and_the_default_names(cli):
    report = json.loads(cli("import-darknet", *golden("c_old"), "--out", "new/voc.safetensors", "--json").out)
    assert [report[key] for key in ("header", "grid", "boxes", "backbone_only")] == ["2015", 7, 2, False]
    assert report["parameters"] == (golden("c_old")[1].stat().st_size - 16) / 4
    assert report["classes"][::7] == Detector.load(report["file"]).classes[::7] == ["aeroplane", "cat", "person"]
    result = cli("import-darknet", *golden("a_bn"), *OUT)
    assert "56 x 40 pixels, S=3, B=2, C=4" in result.out and "--names" in result.err
    assert Detector.load(OUT[1]).classes == ["0", "1", "2", "3"]


@pytest.mark.realdata
def test_80_classes_are_named_as_in_coco_s_annotations(real_data):
    assert default_names(80) == load_dataset(real_data("coco_mini")).classes


def test_files_as_people_save_them_give_the_same_model(cli, files, tmp_path):
    cfg, names = files[0], tmp_path / "obj.names"
    names.write_text("#1\ntraffic light\n狗\nno\n", "utf-8")
    cli("import-darknet", *files, "--names", names, "--out", "clean.safetensors")
    assert Detector.load("clean.safetensors").classes == ["#1", "traffic light", "狗", "no"]
    text = cfg.read_text().replace("=", " =\t").replace("[maxpool]", "; halve\n  [ max ] # é")
    text = text.replace("leaky", "leaky  # slope 0.1\nactivation=relu")
    cfg.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    names.write_bytes("#1\r\n traffic light \r\n\r\n狗\r\nno\r\n\r\n".encode("utf-8-sig"))
    assert cli("import-darknet", *files, "--names", names, *OUT).code == 0
    assert (tmp_path / OUT[1]).read_bytes() == (tmp_path / "clean.safetensors").read_bytes()
    names.write_text("# my classes\na\nb\nc\nd")
    assert (
        json.loads(cli("import-darknet", *files, "--names", names, *OUT, "--force", "--json").out)["classes"][0] == "a"
    )


@pytest.mark.parametrize(
    ("text", "mentions"), [("a\nb", "2 names, but"), ("", "0 names"), ("a\nb\na\nc", "'a' 2 times")]
)
def test_wrong_names_are_refused(cli, files, tmp_path, text, mentions):
    (tmp_path / "obj.names").write_text(text)
    assert mentions in refusal(cli, tmp_path, *files, "--names", "obj.names")


def test_nothing_is_overwritten_unasked_and_inputs_never(cli, files, tmp_path):
    (tmp_path / OUT[1]).write_text("mine")
    assert "--force" in cli("import-darknet", *files, *OUT).err
    assert (tmp_path / OUT[1]).read_text() == "mine"
    assert cli("import-darknet", *files, *OUT, "--force").code == 0
    weights = files[1].rename(tmp_path / "net.backup")
    for out in weights, files[0], "out.onnx", tmp_path:
        assert cli("import-darknet", files[0], weights, "--out", out, "--force").code == 1
    assert [path.read_bytes() for path in (files[0], weights)] == [path.read_bytes() for path in golden("a_bn")]


@pytest.mark.parametrize(
    ("change", "mentions"),
    [
        (lambda data: data[:-4], "wrong length: 118,120 bytes, where .* needs 118,124. It is cut off"),
        (lambda data: data + b"\0", "wrong length.*too long"),
        (lambda data: b"", "wrong length: 0 bytes"),
        (lambda data: b"<html>Not found</html>", "wrong length"),
        (lambda data: data[: 20 + 4 * 8 * (4 + 27)], "just the first 1 layers"),
        (lambda data: data[: -4 * 3 * 64], "without batch norm"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), "layer 10 holds NaN"),
        (lambda data: data[:116] + np.float32(-1).tobytes() + data[120:], "layer 1 holds .* negative variance"),
    ],
)
def test_wrong_weights_are_refused(cli, files, tmp_path, change, mentions):
    files[1].write_bytes(change(files[1].read_bytes()))
    assert re.search(f"net.weights: .*{mentions}", refusal(cli, tmp_path, *files))


@pytest.mark.parametrize(
    ("old", "new", "mentions"),
    [
        ("[detection]", "[route]\n[region]", "makes this YOLOv2"),
        ("[detection]", "[shortcut]\n[yolo]", "makes this YOLOv3 or later"),
        ("[maxpool]", "[avgpool]", "line 17: [avgpool] cannot be imported"),
        ("[net]", "classes=20", "does not start with [net]"),
        ("channels=3", "channels=1", "RGB"),
        ("channels=3", "channels=3\n[crop]\ncrop_width=32\ncrop_height=32", "cuts 56 x 40 to 32 x 32"),
        ("width=56", "", "has no width"),
        ("width=56", "width=100000", "width=100000"),
        ("filters=8", "filters=-8", "filters=-8"),
        ("filters=8", "filters=" + "9" * 5000, "whole number"),
        ("filters=8", "filters=1000000", "past the limit"),
        ("filters=8", "filters 8", "line 11: is neither"),
        ("filters=8", "filters=8\ngroups=2", "groups=2"),
        ("stride=1", "stride=0", "stride=0"),
        ("size=3\nstride=1\npad=1", "size=41", "larger than its input of 56 x 40"),
        ("leaky", "ramp", "activation=ramp"),
        ("linear", "leaky", "activation=linear"),
        ("classes=4", "classes=5", "= 135 values"),
        ("coords=4", "", "coords=4"),
        ("[connected]", "[dropout]\nprobability=1\n[connected]", "probability=1"),
        ("[connected]", "[local]\nsize=5\npad=1\n[connected]", "size=5 and pad=1"),
        ("[connected]", "[connected]\n[maxpool]\n[connected]", "follows a [connected]"),
        ("[connected]", "[connected]\noutput=1000000\n" * 3 + "[connected]", "wrong length"),
        ("[connected]", "[dropout]\n" * 600 + "[connected]", "limit of 500"),
        ("[connected]", "#" * 2**20 + "\n[connected]", "no Darknet cfg"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_cfg_is_refused(cli, files, tmp_path, old, new, mentions):
    files[0].write_text(files[0].read_text().replace(old, new, 1))
    assert mentions in refusal(cli, tmp_path, *files)


def test_wrong_arguments_are_named(cli, files, tmp_path):
    assert "swapped" in refusal(cli, tmp_path, *files[::-1])
    assert "is a cfg, not weights" in refusal(cli, tmp_path, files[0], files[0])
    assert "absent.weights: no such file" in refusal(cli, tmp_path, files[0], "absent.weights")
    assert "absent.cfg: cannot be read" in refusal(cli, tmp_path, "absent.cfg", files[1])
    assert "[convolutional] layers" in refusal(cli, tmp_path, *write(tmp_path, net() + detection()))
    assert "with batch norm" in refusal(cli, tmp_path, *write(tmp_path, RELEASED["extraction.conv"], size=89_721_616))
    (tmp_path / "photo.png").touch()
    assert "import-darknet" in cli("predict", "photo.png", "--weights", files[1]).err


@pytest.mark.parametrize(
    ("words", "size", "parameters"),
    [
        (net() + convs("3x4 M 1x2"), 16 + 4 * 122, 122),
        (net() + convs("3x4 M 1x2") + "[avgpool] [softmax]", 16 + 4 * 122, 112),
        (RELEASED["yolov1"], 89_721_616, 22_412_224),
    ],
    ids=["convs", "classifier", "partial"],
)
def test_a_backbone_says_that_it_cannot_predict(cli, tmp_path, words, size, parameters):
    result = cli("import-darknet", *write(tmp_path, words, size=size), *OUT)
    assert f"{parameters:,} parameters" in result.out and "backbone only" in result.out
    (tmp_path / "photo.png").touch()
    assert "holds only a backbone" in cli("predict", "photo.png", "--weights", OUT[1]).err
