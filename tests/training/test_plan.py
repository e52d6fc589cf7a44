import logging
from pathlib import Path

import numpy as np
import pytest

from yolov1_cli import YoloError, load_config
from yolov1_cli.annotations import Dataset, Sample
from yolov1_cli.data.splits import Splits
from yolov1_cli.devices import Runtime
from yolov1_cli.training.plan import plan


def planned(boxes, overrides=None):
    labels, flags = np.arange(len(boxes)), np.zeros(len(boxes), bool)
    samples = [Sample(Path("a.jpg"), 640, 640, np.array(boxes, float), labels, flags, flags)] * 50
    dataset = Dataset(Path("data"), "voc", ["big", "small"], {"train": samples})
    config = load_config(None, overrides)
    return plan(config, Splits(dataset, samples, [], config.data, {}), Runtime.choose("cpu", "fp32"), processes=1)


def test_large_objects_get_a_frozen_transformer():
    config = planned([[0, 0, 300, 300]])
    assert "dinov2" in config.model.backbone
    assert (config.model.input_size, config.model.grid, config.train.freeze) == (224, 32, "all")


def test_a_finer_grid_does_not_change_the_backbone():
    model = planned([[0, 0, 300, 300]], {"model.grid": 64}).model
    assert ("dinov2" in model.backbone, model.input_size) == (True, 448)


def test_all_the_cells_of_an_object_learn_it_only_where_objects_are_large():
    assert planned([[0, 0, 300, 300]], {"loss.neighbours": "auto"}).loss.neighbours == "all"
    assert planned([[0, 0, 300, 300]], {"loss.box": "squared"}).loss.neighbours == 8
    assert planned([[0, 0, 300, 300], [400, 400, 440, 440]]).loss.neighbours == 8


def test_small_objects_get_a_fine_grid():
    config = planned([[0, 0, 300, 300], [400, 400, 440, 440]])
    assert (config.model.backbone, config.model.input_size, config.model.grid) == ("resnet18.tv_in1k", 320, 40)


@pytest.mark.parametrize(("budget", "freeze", "cached"), [(1, 2, False), (20, "all", True), (600, 2, False)])
def test_a_conv_net_is_frozen_for_a_short_budget_that_still_repeats_its_images(budget, freeze, cached, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    train = planned([[0, 0, 300, 300], [400, 400, 440, 440]], {"train.time": budget}).train
    assert (train.freeze, bool(train.views)) == (freeze, cached)


def test_a_transformer_is_not_cached_if_no_image_comes_round_again(monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    assert not planned([[0, 0, 300, 300]], {"train.time": 1}).train.cache
    assert planned([[0, 0, 300, 300]], {"train.time": 1, "train.cache": True}).train.views == 1
    assert planned([[0, 0, 300, 300]], {"train.time": 600}).train.views == 4


def test_what_the_user_sets_stays_and_lost_objects_are_named(caplog):
    caplog.set_level(logging.INFO, "yolov1")
    config = planned([[0, 0, 300, 300], [130, 130, 170, 170]], {"model.grid": 7, "model.backbone": "resnet10t"})
    assert (config.model.grid, config.model.input_size, config.model.layers) == (7, 224, (4,))
    assert "50.0% of the objects lose their cell" in caplog.text
    assert "small 100%" in caplog.text


def test_raw_outputs_take_the_papers_loss():
    assert planned([[0, 0, 9, 9]], {"model.backbone": "fast", "model.outputs": "raw"}).loss.box_weight == 5
    with pytest.raises(YoloError, match="raw outputs"):
        planned([[0, 0, 9, 9]], {"model.backbone": "fast", "model.outputs": "raw", "loss.confidence": "focal"})
