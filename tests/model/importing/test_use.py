"""An imported file is like any other."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from darknet_files import RELEASED, golden, write
from PIL import Image

from yolov1_cli import Detector, YoloError, export, import_darknet, load_config, resume, train
from yolov1_cli.images import read_image
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import load_weights, transfer_weights
from yolov1_cli.training.plan import with_architecture


@pytest.fixture
def imported(tmp_path):
    """Not square, with batch norm and a local layer."""
    (tmp_path / "names").write_text("cat\nblue\ndog\nfox\nowl")
    return import_darknet(*golden("b_local"), tmp_path / "b.safetensors", names=tmp_path / "names").file


@pytest.fixture
def photo(tmp_path):
    """Noise that is large enough to be decoded at reduced size, which would smooth it."""
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 420, 3), dtype=np.uint8)).save(
        tmp_path / "photo.jpg"
    )
    return tmp_path / "photo.jpg"


def test_a_photo_is_resized_as_darknet_does_it(imported, photo):
    network, image = load_weights(imported)[0], torch.tensor(read_image(photo)).permute(2, 0, 1)[None].float()
    resized = torch.nn.functional.interpolate(image, (64, 96), mode="bilinear", align_corners=True)
    expected = network.grid.scored_boxes(network(resized / 255))[1].amax(2).flatten().sort(descending=True)[0]
    found = Detector.load(imported, "cpu", "fp32").predict(photo, conf=-1, iou=1)
    np.testing.assert_allclose(found.scores, expected.detach(), atol=1e-5)
    np.testing.assert_allclose(
        Detector.load(imported, "cpu", "bf16").predict(photo, -1, 1).scores, found.scores, atol=0.02
    )


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_it_exports_and_the_snippet_in_the_docs_runs_it(imported, photo, data, int8, tolerance, monkeypatch):
    monkeypatch.chdir(photo.parent)
    file = export(imported, int8=int8, data=data, out="best.onnx").file
    plain, exported = (Detector.load(path, "cpu") for path in (imported, file))
    pixels = exported.prepare(read_image(next(data.rglob("*.png"))))[None]
    np.testing.assert_allclose(exported.runner(pixels)[1], plain.runner(pixels)[1], atol=tolerance)

    manual, printed = (Path(__file__).parents[3] / "docs/export.md").read_text(), []
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], {"print": lambda *values: printed.append(values)})
    assert printed[0][1] == pytest.approx(exported.predict(photo).scores[0], abs=2e-3)


def test_fine_tuning_keeps_the_boxes_and_the_classes_that_it_shares(imported):
    config = with_architecture(load_config(None, {"train.weights": imported}))
    old, new, images = (
        load_weights(imported)[0],
        Network(config.model, ["red", "blue"]).eval(),
        torch.rand(2, 3, 64, 96),
    )
    transfer_weights(imported, new)
    torch.testing.assert_close(new(images)[..., [*range(15), 16]], old(images)[..., [*range(15), 16]])


def test_a_backbone_starts_the_paper_s_recipe(tmp_path, caplog):
    files = write(tmp_path, RELEASED["extraction"], [np.full(64 * 4, 2), np.full(64 * 147, 3)], size=89_721_616)
    file = import_darknet(*files, tmp_path / "extraction.safetensors").file
    model = with_architecture(load_config("paper.yaml", {"train.weights": file, "model.hidden": 2})).model
    network = Network(model, ["a"])
    transfer_weights(file, network)
    conv, norm, _ = network.backbone.body[0]
    assert (model.neck, model.head, model.outputs) == ("paper", "linear", "raw")
    assert (conv.weight == 3).all() and (norm.bias == 2).all() and not network.backbone.body[-1][0].weight.any()
    assert network.normalise(torch.tensor([[[[0, 51, 255]]]])).flatten().tolist() == pytest.approx([0, 0.2, 1])
    assert "afresh" not in caplog.text


def test_darknet_layers_need_their_file():
    with pytest.raises(YoloError, match="import-darknet"):
        Network(load_config("fast.yaml", {"model.backbone": "darknet"}).model, ["a"])


@pytest.mark.parametrize("freeze", [0, "all"])
def test_it_trains_and_resumes_with_its_own_input_range(imported, data, tmp_path, freeze):
    settings = {"data.path": data, "train.weights": imported, "train.epochs": 1, "train.freeze": freeze}
    run = train(load_config(None, settings), tmp_path / "run", device="cpu").run
    resume(run, {"train.epochs": 2}, device="cpu")
    (before, old), (after, new) = load_weights(imported), load_weights(run / "last.safetensors")
    assert (new.model, new.mean, new.std, new.classes) == (old.model, (0, 0, 0), (1, 1, 1), ["red", "blue"])
    assert not after.head.body[0][0].weight.equal(before.head.body[0][0].weight)
    assert with_architecture(load_config(run / "config.yaml")).model == old.model


def test_predict_and_eval_see_the_detector_s_pixels(cli, imported, photo, data, tmp_path):
    best = Detector.load(imported).predict(photo).scores[0]
    predicted = json.loads(cli("predict", photo, "--weights", imported, "--json").out)
    assert predicted["detections"][0]["score"] == pytest.approx(best, abs=1e-4)

    photo = photo.rename(data / "images" / "val" / photo.name)
    (data / "labels" / "val" / "photo.txt").write_text("0 0.5 0.5 0.5 0.5")
    (data / "data.yaml").write_text("val: images/val\nnames: [cat, blue, dog, fox, owl]")
    assert cli("eval", "--weights", imported, "--data", data, "--out", "scored").code == 0
    lines = map(json.loads, next((tmp_path / "scored").glob("*.jsonl")).read_text().splitlines())
    [scored] = [line for line in lines if line["source"] == str(photo)]
    assert scored["detections"][0]["score"] == pytest.approx(best, abs=1e-4)
