import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
import tiny
from safetensors.torch import load_file

from yolov1_cli import Detector, YoloError, evaluate, export, load_dataset
from yolov1_cli.exporting import run as exporting
from yolov1_cli.exporting.graph import round_kernels
from yolov1_cli.exporting.pictures import read_pictures, training_images
from yolov1_cli.images import Sizing
from yolov1_cli.model.weights import save_weights


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    """A copy of the trained run, with best.onnx and best-int8.onnx."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("exported") / "run")
    assert [export(folder, int8=int8).file.name for int8 in (False, True)] == ["best.onnx", "best-int8.onnx"]
    return folder


@pytest.fixture
def photo(trained):
    return load_dataset(trained.parent / "data").splits["test"][0].path


def constants(path):
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def test_eval_scores_both_files_on_the_data_of_their_run(run):
    plain = evaluate(run, device="cpu", precision="fp32").as_dict()
    exported, quantised = (evaluate(run / name).as_dict() for name in ("best.onnx", "best-int8.onnx"))
    assert plain["map"]["voc12"] > 0.5
    assert exported["map"] == pytest.approx(plain["map"], abs=1e-3)
    assert quantised["map"] == pytest.approx(plain["map"], abs=0.1)
    assert (exported["precision"], quantised["precision"], quantised["device"]) == ("fp32", "int8", "cpu")


def test_predict_gives_the_same_boxes_without_importing_torch(run, photo, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from yolov1_cli.cli import main; main()"
    command = [sys.executable, "-c", code, "predict", photo, "--weights", run / "best.onnx", "--json"]
    found = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)["detections"]
    expected = Detector.load(run, "cpu", "fp32").predict(photo)
    assert [one["label"] for one in found] == expected.labels.tolist() != []
    np.testing.assert_allclose([one["box"] for one in found], expected.boxes, atol=0.06)


@pytest.mark.parametrize("name", ["best.onnx", "best-int8.onnx"])
def test_the_snippet_in_the_docs_gives_the_detector_s_answer(run, photo, name, tmp_path, monkeypatch):
    snippet = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.S)[1]
    expected, printed = Detector.load(run / name).predict(photo), []
    monkeypatch.chdir(tmp_path)
    shutil.copy(run / name, "best.onnx")
    shutil.copy(photo, "photo.jpg")
    exec(snippet, {"print": lambda *values: printed.append(values)})
    names, scores, boxes = zip(*printed)
    assert list(names) == [["red", "blue"][label] for label in expected.labels]
    np.testing.assert_allclose(scores, expected.scores, atol=1e-5)
    np.testing.assert_allclose(boxes, expected.boxes, atol=1e-3)


def test_the_file_stands_alone_and_names_no_folder_of_this_machine(run):
    onnx.checker.check_model(run / "best.onnx", full_check=True)
    assert sorted(path.name for path in run.glob("*onnx*")) == ["best-int8.onnx", "best.onnx"]
    assert b"site-packages" not in (run / "best.onnx").read_bytes()


def test_int8_weights_cannot_saturate_and_the_last_layer_stays_float(run):
    values = constants(run / "best-int8.onnx").values()
    kernels = [value for value in values if value.ndim == 4 and value.dtype == np.int8]
    assert len(kernels) > 10 and 2 * 255 * max(np.abs(kernel.astype(int)).max() for kernel in kernels) < 2**15
    last = load_file(run / "best.safetensors")["head.out.weight"].numpy()
    assert any(np.array_equal(value, last) for value in values)


def test_rounding_keeps_the_sum_of_each_kernel():
    weight = np.random.default_rng(0).normal(size=(5, 3, 7, 7)).astype(np.float32)
    step = np.abs(weight).max(axis=(1, 2, 3), keepdims=True) / 64
    steps = round_kernels(weight) / step
    np.testing.assert_allclose(steps, steps.round(), atol=1e-4)
    np.testing.assert_allclose(steps, weight / step, atol=1)
    np.testing.assert_allclose(steps.sum(axis=(2, 3)), (weight / step).sum(axis=(2, 3)), atol=0.501)
    assert not round_kernels(np.zeros((1, 1, 3, 3), np.float32)).any()


def test_a_transformer_is_quantised_without_data_through_the_command(cli, tmp_path):
    network, path = networks.save(tmp_path, **networks.TRANSFORMER, head="linear", grid=3)
    Path("old.onnx").write_text("old")
    assert "--force" in cli("export", "--weights", path, "--out", "old.onnx").err
    result = cli("export", "--weights", path, "--out", "old.onnx", "--int8", "--force", "--json")
    report = json.loads(result.out)
    assert (result.code, report["quantisation"], report["checked_on"]) == (0, "dynamic", "seeded images")
    assert result.err == f"Exporting {path} in int8\n"
    values, last = constants("old.onnx").values(), network.head.out.weight.numpy()
    assert max(np.abs(value.astype(int)).max() for value in values if value.dtype == np.int8) == 64
    assert any(np.array_equal(value, last) or np.array_equal(value, last.T) for value in values)
    images = networks.pixels(4)
    for ours, theirs in zip(Detector.load("old.onnx").runner(images), networks.plain_answers(network, images)):
        np.testing.assert_allclose(ours, theirs, atol=0.02)


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("channels", [[0, 5], [10]], ids=["boxes", "scores"])
def test_a_file_that_disagrees_is_not_kept(run, channels, int8, tmp_path, monkeypatch):
    def load_and_spoil(path, load=exporting.load_weights):
        network, card = load(path)
        network.head.out.bias.data.view(-1, 12)[:, channels] += 20
        return network, card

    monkeypatch.setattr(exporting, "load_weights", load_and_spoil)
    monkeypatch.setattr(exporting, "_write", lambda *arguments: shutil.copy(run / "best.onnx", arguments[-1]))
    (tmp_path / "old.onnx").write_text("old")
    with pytest.raises(YoloError, match="disagrees with PyTorch"):
        export(run, int8=int8, out=tmp_path / "old.onnx", force=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.onnx": "old"}


def test_calibration_never_sees_val_test_or_the_hold_out(run, data, tmp_path):
    def names(weights, data=None):
        return {sample.path.stem for sample in training_images(weights, data, lambda tick: None)}

    assert names(run / "best.safetensors") == {f"train{index}" for index in range(48)}
    shutil.copy(run / "config.yaml", tmp_path)
    (tmp_path / "images.json").write_text('{"validation": ["images/train/train0.png"], "trained": [], "inherited": []}')
    assert names(tmp_path / "best.safetensors", data) == {f"train{index}" for index in range(1, 14)}
    with pytest.raises(YoloError, match="no training images"):
        names(run / "best.safetensors", tiny.write_dataset(tmp_path / "other", (("val", 2), ("test", 2))))


def test_an_image_that_does_not_decode_is_skipped_unless_all_are(data):
    samples = load_dataset(data).splits["train"][:2]
    samples[0].path.write_bytes(b"broken")
    assert len(list(read_pictures(samples, Sizing(32, 32)))) == 1
    with pytest.raises(YoloError, match="does not decode"):
        list(read_pictures(samples[:1], Sizing(32, 32)))


def test_mistakes_are_refused_before_anything_is_written(run, cli, tmp_path):
    network, path = networks.save(tmp_path)
    network.head.out.bias.fill_(np.nan)
    save_weights(network, tmp_path / "nan.safetensors", 0.3)
    for arguments, mentions in [
        ([path, "--int8"], "Add --data"),
        ([path, "--out", path, "--force"], "ends in .onnx"),
        ([run / "best.onnx"], "ONNX file already"),
        (["nan.safetensors"], "diverged"),
    ]:
        result = cli("export", "--weights", *arguments)
        assert result.code == 1 and mentions in result.err
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("module", "command"), [("onnxscript", "export"), ("onnxruntime", "eval")])
def test_without_the_extra_one_message_says_how_to_install_it(run, cli, module, command, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    result = cli(command, "--weights", run / ("last.safetensors" if command == "export" else "best.onnx"))
    assert (result.code, result.err.count("\n")) == (1, 1) and "pip install" in result.err


def with_card(path, change):
    model = onnx.load(path)
    card = json.loads({entry.key: entry.value for entry in model.metadata_props}["yolov1"])
    onnx.helper.set_model_props(model, {"yolov1": json.dumps(card | change)} if change else {})
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("damage", "mentions"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (lambda path: path.write_text("<html>Not found</html>"), "not an ONNX file"),
        (lambda path: with_card(path, None), "`yolov1 export` wrote"),
        (lambda path: with_card(path, {"format": 99}), "Upgrade"),
        (lambda path: with_card(path, {"classes": ["one"]}), "do not fit"),
    ],
)
def test_a_damaged_or_foreign_file_is_explained(run, damage, mentions, tmp_path, capfd):
    damage(path := shutil.copy(run / "best.onnx", tmp_path / "m.onnx"))
    with pytest.raises(YoloError, match=rf"m\.onnx.*{mentions}"):
        Detector.load(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("option", [{"device": "cuda"}, {"precision": "bf16"}])
def test_an_option_that_an_onnx_file_cannot_honour_is_refused(run, option):
    with pytest.raises(YoloError, match=f"Leave out --{next(iter(option))}"):
        Detector.load(run / "best.onnx", **option)
