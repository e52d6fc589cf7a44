import dataclasses

import pytest
import torch
from torch.nn import functional as F

from yolov1_cli import YoloError, yolo_v1, yolo_v1_tiny


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return yolo_v1_tiny(split_size=2, num_classes=3).eval()


@pytest.mark.parametrize(("factory", "parameters"), [(yolo_v1, 271_703_550), (yolo_v1_tiny, 45_089_374)])
def test_the_factories_build_the_papers_networks(factory, parameters):
    with torch.device("meta"):
        model = factory()
        out = model(torch.zeros(2, 3, 448, 448))
        assert model.darknet(torch.zeros(1, 3, 448, 448)).shape == (1, 1024, 7, 7)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    assert (out.logits.shape, out.pred_boxes.shape, out.objectness.shape) == ((2, 98, 20), (2, 98, 4), (2, 98))
    assert out.loss is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.config.num_classes = 3


def test_the_parts_compose_to_the_whole(model):
    x = torch.rand(1, 3, 64, 192)
    raw = model.fc2(F.leaky_relu(model.fc1(model.pool(model.darknet(x)).flatten(1)), 0.1)).view(1, 4, 13)
    torch.testing.assert_close(model(x).logits, raw[..., 10:].repeat_interleave(2, dim=1))


def test_a_perfect_prediction_has_no_loss_and_is_found(model, monkeypatch):
    output = torch.zeros(1, 2, 2, 13)
    output[0, 0, 1] = torch.tensor([0, 0, 0, 0, 0, 0.5, 0.5, 0.1**0.5, 0.1**0.5, 1, 0, 0, 1])
    monkeypatch.setattr(model.network, "forward", lambda x: output)
    out = model(torch.zeros(1, 3, 64, 64), [{"boxes": [[0.7, 0.2, 0.8, 0.3]], "labels": [2]}], image_size=(100, 200))
    assert out.loss.item() == pytest.approx(0, abs=1e-9)
    (found,) = model.postprocess(out)
    assert found["boxes"].tolist() == [pytest.approx([140, 20, 160, 30])]
    assert (found["labels"].tolist(), found["labels"].dtype, found["scores"].tolist()) == ([2], torch.int64, [1])
    assert model.postprocess(out, image_size=(10, 10))[0]["boxes"].tolist() == [pytest.approx([7, 2, 8, 3])]


def test_no_objects_and_no_detections(model, monkeypatch):
    monkeypatch.setattr(model.network, "forward", lambda x: torch.full((1, 2, 2, 13), 0.1))
    out = model(torch.zeros(1, 3, 64, 64), [{"boxes": torch.zeros(0, 4), "labels": torch.zeros(0)}])
    assert out.loss.item() == pytest.approx(8 * 0.5 * 0.1**2)
    assert [value.shape for value in model.postprocess(out)[0].values()] == [(0, 4), (0,), (0,)]


@pytest.mark.parametrize(("box", "label"), [([10, 10, 50, 50], 0), ([0.5, 0.5, 0.2, 0.2], 0), ([0, 0, 1, 1], 3)])
def test_wrong_targets_are_refused(model, box, label):
    with pytest.raises(YoloError, match="targets"):
        model(torch.zeros(1, 3, 64, 64), [{"boxes": [box], "labels": [label]}])


def test_pretrained_is_not_ignored():
    with pytest.raises(YoloError, match="no pretrained"):
        yolo_v1(pretrained=True)
