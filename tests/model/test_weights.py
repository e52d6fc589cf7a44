import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from yolov1_cli import YoloError
from yolov1_cli.config import ModelConfig
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import load_weights, save_weights, transfer_weights

CONFIG = ModelConfig(backbone="resnet10t", layers=(2,), input_size=32, grid=8, width=8, hidden=8)


@pytest.fixture
def saved(tmp_path):
    network = Network(CONFIG, ["cat", "狗"]).eval()
    save_weights(network, tmp_path / "w.safetensors", 0.4)
    return network, tmp_path / "w.safetensors"


def test_a_file_is_the_whole_model(saved):
    network, path = saved
    loaded, card = load_weights(path)
    pixels = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    assert (card.classes, card.threshold) == (["cat", "狗"], 0.4)
    assert loaded(loaded.normalise(pixels)).equal(network(network.normalise(pixels)))


def with_card(path, **changes):
    card = json.loads(safe_open(path, "pt").metadata()["yolov1"]) | changes
    save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path, {"yolov1": json.dumps(card)})


@pytest.mark.parametrize(
    ("damage", "mentions"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (lambda path: torch.save({"a": torch.zeros(1)}, path), "not a safetensors file"),
        (lambda path: save_file({"a": torch.zeros(1)}, path), "not a yolov1 weights file"),
        (lambda path: with_card(path, format=99), "Upgrade"),
        (lambda path: with_card(path, classes=["one"]), "do not fit"),
        (lambda path: with_card(path, model={}), "not a yolov1 weights file"),
    ],
)
def test_a_damaged_or_foreign_file_is_explained(saved, damage, mentions):
    damage(saved[1])
    with pytest.raises(YoloError, match=rf"w\.safetensors.*{mentions}"):
        load_weights(saved[1])


@pytest.mark.parametrize("head", ["conv", "linear"])
def test_fine_tuning_keeps_boxes_and_matches_classes_by_name(head, tmp_path):
    old = Network(CONFIG.replace(head=head), ["cat", "dog"]).eval()
    new = Network(CONFIG.replace(head=head), ["dog", "fox", "cat"]).eval()
    save_weights(old, tmp_path / "old.safetensors", 0.3)
    transfer_weights(tmp_path / "old.safetensors", new)
    images = torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(new(images)[..., [*range(10), 12, 10]], old(images))


@pytest.mark.parametrize("size", [64, 96])
def test_a_transformer_keeps_its_positions_at_another_input_size(size, tmp_path):
    config = ModelConfig(backbone="test_vit", layers=(0, 1), input_size=64, grid=4, width=8)
    old, new = Network(config, ["cat"]), Network(config.replace(input_size=size), ["cat"])
    old.backbone.body.pos_embed.data[:, 1:] = 3
    save_weights(old, tmp_path / "old.safetensors", 0.4)
    transfer_weights(tmp_path / "old.safetensors", new)
    theirs, ours = old.backbone.body.pos_embed.data, new.backbone.body.pos_embed.data
    assert ours[:, 0].equal(theirs[:, 0])
    torch.testing.assert_close(ours[:, 1:], torch.full_like(ours[:, 1:], 3))
