import numpy as np
import pytest
import torch
from PIL import Image

from yolov1_cli import Detector, YoloError, load_dataset
from yolov1_cli.boxes import iou
from yolov1_cli.detector import detections_in, select
from yolov1_cli.devices import Runtime
from yolov1_cli.grid import Grid


def test_a_path_a_pil_image_and_an_array_give_the_same_right_answer(trained):
    detector, sample = Detector.load(trained), load_dataset(trained.parent / "data").splits["test"][0]
    image = Image.open(sample.path)
    found, *others = (detector.predict(source) for source in (str(sample.path), image, np.asarray(image)))
    assert found.labels[0] == sample.labels[0]
    assert iou(found.boxes[0], sample.boxes[0]) > 0.5
    assert all(np.array_equal(other.boxes, found.boxes) for other in others)
    assert detector.predict(image, conf=1).boxes.shape == (0, 4)
    with pytest.raises(YoloError, match="uint8 RGB"):
        detector.predict(np.zeros((3, 48, 64), np.float32))


def test_nms_runs_before_clipping_and_scoring_keeps_every_class():
    # Two boxes cover the whole image and reach far past opposite sides: clipped first, they would be one.
    output = torch.tensor([-0.5, 0.5, 3**0.5, 1, 0.9, 1.5, 0.5, 3**0.5, 1, 0.8, 0.25, 0.5]).view(1, 1, 1, 12)
    (best,), (every,) = (detections_in(output, Grid(1, 2, 2), [(200, 100)], 0.1, 0.5, all_) for all_ in (False, True))
    np.testing.assert_allclose(best.boxes, [[0, 0, 200, 100]] * 2, atol=1e-3)
    assert (best.labels.tolist(), every.labels.tolist()) == ([1, 1], [1, 1, 0, 0])
    assert every.scores.tolist() == pytest.approx([0.45, 0.4, 0.225, 0.2])


def test_select_takes_and_gives_tensors_of_any_precision():
    boxes = torch.tensor([[0, 0, 1, 1], [0, 0, 1, 0.75], [2, 2, 3, 3]], dtype=torch.bfloat16)
    scores = torch.tensor([[0.5, 0], [0.75, 0], [0, 0.25]], dtype=torch.bfloat16)
    kept, values, labels = select(boxes, scores, 0.1, 0.5, False)
    assert kept.equal(boxes[1:]) and (values.tolist(), labels.tolist()) == ([0.75, 0.25], [0, 1])


@pytest.mark.parametrize(("flags", "precision"), [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")])
def test_a_cpu_gets_bfloat16_only_if_it_is_native(flags, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert Runtime.choose("cpu").precision == precision


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "cuda:x"])
def test_an_absent_device_is_named(device):
    with pytest.raises(YoloError, match="no such device"):
        Runtime.choose(device)
