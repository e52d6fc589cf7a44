import networks
import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import load_file

from yolov1_cli import YoloError, devices, evaluate, resume, train
from yolov1_cli.model.int8 import _integer_product
from yolov1_cli.runners.pytorch import TorchRunner

pytestmark = pytest.mark.skipif(not devices.has_onednn(), reason="int8 needs an x86 CPU")

VIT = {"model_backbone": "test_vit", "model_layers": [0, 1], "model_input_size": 64}


@pytest.mark.parametrize("bias", [True, False])
def test_values_on_the_8_bit_levels_multiply_exactly_even_at_their_largest(bias):
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 3, bias).requires_grad_(False)
    layer.weight[:] = torch.tensor([[0.5], [-2], [0]])
    tokens = torch.stack([torch.full((256,), 250.0), torch.arange(256.0) - 5, torch.full((256,), 7.0)])[None]
    tokens[0, 0, 0] = -5
    torch.testing.assert_close(_integer_product(layer)(tokens), layer(tokens))


def test_an_outlier_costs_the_other_tokens_nothing():
    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(64, 32).requires_grad_(False), torch.randn(2, 5, 64)
    tokens[0, 0, 0] = 1e4
    torch.testing.assert_close(_integer_product(layer)(tokens)[:, 1:], layer(tokens)[:, 1:], atol=0.03, rtol=0)


def test_a_transformer_comes_close_to_float32(tmp_path):
    network, path = networks.save(tmp_path, **networks.TRANSFORMER)
    images = networks.pixels(2)
    for ours, theirs in zip(TorchRunner(path, "cpu", "int8")(images), networks.plain_answers(network, images)):
        assert not np.allclose(ours, theirs, atol=1e-6, rtol=0)
        np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_training_saves_the_unrounded_backbone_and_resumes(tmp_path):
    data = tiny.write_dataset(tmp_path / "data")
    config = tiny.config(data, **VIT, train_freeze="all", train_epochs=1)
    rounded, plain = (train(config, tmp_path / name, device="cpu", precision=name).run for name in ("int8", "fp32"))
    ours, theirs = (load_file(run / "last.safetensors") for run in (rounded, plain))
    assert {name.split(".")[0] for name in ours if not ours[name].equal(theirs[name])} == {"neck", "head"}
    for run in rounded, plain:
        resume(run, {"train.epochs": 2}, device="cpu", precision=run.name)
    assert tiny.rows(rounded)[1]["loss"] == pytest.approx(tiny.rows(plain)[1]["loss"], rel=0.05)
    assert evaluate(rounded, device="cpu", precision="int8").settings["precision"] == "int8"


def test_what_it_cannot_do_is_refused(tmp_path, monkeypatch):
    data = tiny.write_dataset(tmp_path / "data")
    with pytest.raises(YoloError, match=r"train\.freeze=all"):
        train(tiny.config(data, **VIT), tmp_path / "run", device="cpu", precision="int8")
    assert not (tmp_path / "run").exists()
    with pytest.raises(YoloError, match="has only convs"):
        TorchRunner(networks.save(tmp_path)[1], "cpu", "int8")
    monkeypatch.setattr(devices, "has_onednn", lambda: False)
    with pytest.raises(YoloError, match="x86"):
        devices.Runtime.choose("cpu", "int8")
