import json

import numpy as np
import pytest
import torch
from darknet_files import GOLDEN, HEADERS, RELEASED, SMALL, connected, convs, detection, golden, net, write
from torch.nn import functional as F

from yolov1_cli import import_darknet, load_config
from yolov1_cli.images import Sizing, stretch_as_darknet
from yolov1_cli.model.importing.arrays import is_whole, read_header
from yolov1_cli.model.importing.cfg import read_cfg
from yolov1_cli.model.importing.conversion import backbone_config, detector_config
from yolov1_cli.model.weights import blank_network, load_weights
from yolov1_cli.runners.pytorch import TorchRunner
from yolov1_cli.selection import survivors


def load(files, folder):
    return load_weights(import_darknet(*files, folder / "out.safetensors").file)[0].requires_grad_(False)


def as_pixels(images):
    return np.ascontiguousarray(images.transpose(0, 2, 3, 1) * 255)


def in_blocks(output, boxes):
    groups = output[..., : 5 * boxes].unflatten(-1, (boxes, 5))
    return torch.cat([part.flatten(1) for part in (output[..., 5 * boxes :], groups[..., 4], groups[..., :4])], dim=1)


def centred(corners):
    return np.concatenate([(corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]], axis=-1)


@pytest.mark.parametrize("name", ["a_bn", "b_local", "c_old"])
def test_outputs_boxes_scores_and_survivors_are_darknet_s(name, tmp_path):
    expected = {part: np.load(GOLDEN / f"{name}.{part}.npy") for part in ("input", "raw", "boxes", "conf", "scores")}
    network, pixels = load(golden(name), tmp_path), as_pixels(expected["input"])
    output = network(network.normalise(torch.from_numpy(pixels)))
    corners, scores = TorchRunner(tmp_path / "out.safetensors", "cpu", "fp32")(pixels)
    found = {"raw": in_blocks(output, network.grid.boxes), "conf": network.grid.decode(output)[1]}
    for part, values in (found | {"boxes": centred(corners), "scores": scores}).items():
        np.testing.assert_allclose(values, expected[part], rtol=0, atol=1e-4)

    nms = json.loads((GOLDEN / f"{name}.nms.json").read_text())
    for boxes, values, image in zip(corners, scores, nms["images"], strict=True):
        kept = survivors(boxes, values, nms["score_threshold"], nms["nms_iou"], every_class=True)
        assert kept.labels.tolist() == [one["class"] for one in image["detections"]]
        assert np.array_equal(kept.boxes, boxes[[one["box_index"] for one in image["detections"]]])


def test_the_resize_is_darknet_s():
    before, after = (np.load(GOLDEN / f"resize.{end}.npy").transpose(1, 2, 0) for end in ("input", "output"))
    np.testing.assert_allclose(stretch_as_darknet(before, 16, 32), after, rtol=0, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (40, 56), (33, 500), (301, 7)])
def test_bytes_are_resized_to_the_nearest_level(shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    exact = F.interpolate(torch.tensor(image).permute(2, 0, 1)[None].double(), (40, 56), None, "bilinear", True)
    found = Sizing(56, 40, as_darknet=True).apply(image)
    assert found.dtype == np.uint8
    assert np.abs(found - exact[0].permute(1, 2, 0).numpy()).max() < 0.501


def windows(image, size, stride, before, after, fill):
    """(C, H, W) to (C, rows, columns, size, size)."""
    padded = np.pad(image, [(0, 0), (before, after), (before, after)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]


@pytest.mark.parametrize("header", HEADERS)
def test_what_the_golden_networks_leave_out_follows_darknet_s_rules(header, tmp_path):
    words = (
        "[network] width=36 height=32 channels=3 [crop] crop_width=36 crop_height=32 noadjust=1 "
        "[conv] filters=2 size=4 stride=2 padding=3 batch_normalize=1 activation=linear "
        "[max] size=3 stride=2 [max] size=2 [local] filters=3 size=3 stride=3 activation=relu "
        "[conn] output=5 batch_normalize=1 " + detection(1, 1, 3, "sqrt=0 softmax=1")
    )
    random, arrays = np.random.default_rng(0), []

    def take(*shape, values=None):
        values = np.float32(random.normal(0, 0.3, shape) if values is None else values)
        arrays.append(values.T if header == "2015" and values.ndim == 2 else values)
        return values.astype(np.float64)

    def statistics(variance):
        count = len(variance)
        return take(values=np.sqrt(variance) + 1e-6), take(count), np.sqrt(take(values=variance)) + 1e-6

    image = random.random((3, 32, 36), np.float32)
    bias, (scale, mean, deviation) = take(2), statistics([0, 1e-6])  # where the two rules for epsilon are far apart
    x = np.einsum("crwij,fcij->rwf", windows(image, 4, 2, 3, 3, 0), take(2, 3, 4, 4))
    x = ((x - mean) / deviation * scale + bias).transpose(2, 0, 1)
    x = windows(windows(x, 3, 2, 1, 1, -np.inf).max(axis=(3, 4)), 2, 1, 0, 1, -np.inf).max(axis=(3, 4))
    x = (take(3, 3, 3) + np.einsum("crwij,rwfcij->frw", windows(x, 3, 3, 0, 0, 0), take(3, 3, 3, 2, 3, 3))).clip(0)
    bias, x, (scale, mean, deviation) = take(5), take(5, 27) @ x.ravel(), statistics([2, 1, 0.5, 1e-4, 0])
    x = 1 / (1 + np.exp(-((x - mean) / deviation * scale + bias)))
    x = take(values=np.full(8, 2)) + take(8, 5) @ x

    network = load(write(tmp_path, words, arrays, header), tmp_path)
    corners, scores = TorchRunner(tmp_path / "out.safetensors", "cpu", "fp32")(as_pixels(image[None]))
    np.testing.assert_allclose(centred(corners).ravel(), x[4:], atol=1e-4)
    np.testing.assert_allclose(scores.ravel(), x[3] * np.exp(x[:3]) / np.exp(x[:3]).sum(), atol=1e-4)
    target = network.grid.encode(np.array([[0.1, 0.2, 0.5, 0.4]]), np.array([2]))
    assert target.ravel().tolist() == pytest.approx([0.3, 0.3, 0.4, 0.2, 2, 1, 1])


@pytest.mark.parametrize(
    ("name", "size", "parameters", "parts"),
    [
        ("yolo", 1_086_814_216, 271_703_550, "paper paper linear"),
        ("yolo-small", 375_881_736, 93_970_430, "paper paper darknet"),
        ("yolo-tiny", 180_357_512, 45_089_374, "fast none linear"),
        ("yolov1", 789_312_988, 197_301_875, "paper paper darknet"),
        ("yolov1-tiny", 108_399_816, 27_095_374, "darknet none darknet"),
    ],
)
def test_the_released_detectors_have_their_sizes(name, size, parameters, parts, tmp_path):
    cfg, weights = write(tmp_path, RELEASED[name], size=size)
    described = read_cfg(cfg)
    config = detector_config(described)
    assert is_whole(weights, read_header(weights), described)
    assert [config.backbone, config.neck, config.head] == parts.split()
    assert sum(tensor.numel() for tensor in blank_network(config, ["a"] * 20).parameters()) == parameters


@pytest.mark.parametrize(
    ("name", "size", "whole"),
    [("extraction", 93_821_616, True), ("extraction.conv", 93_712_560, True), ("extraction", 89_721_616, False)],
)
def test_the_released_classifiers_are_the_paper_s_backbone(name, size, whole, tmp_path):
    cfg, weights = write(tmp_path, RELEASED[name], size=size)
    described = read_cfg(cfg)
    config = backbone_config(described, described.convs)
    assert is_whole(weights, read_header(weights), described) == whole
    assert (config.backbone, config.batch_norm) == (load_config("paper.yaml").model.backbone, name == "extraction")


def test_the_paper_s_own_layers_get_the_same_arrays_as_a_cfg_s(tmp_path):
    ending = convs(SMALL + "3x1024 3x1024") + connected(3, "linear") + connected(4)
    values = np.random.default_rng(0).standard_normal(25_171_926, np.float32) / 30
    images, outputs = torch.rand(1, 3, 64, 64), {}
    for dropout in "", "[dropout] ":
        (tmp_path / "out.safetensors").unlink(missing_ok=True)
        network = load(write(tmp_path, net(64) + ending + dropout + detection(1, 1, 2), [values]), tmp_path)
        outputs[network.config.head] = network(images)
    torch.testing.assert_close(outputs["linear"], outputs["darknet"])
