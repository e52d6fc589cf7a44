import networks
import numpy as np
import pytest
import torch

from yolov1_cli.model.weights import load_weights
from yolov1_cli.runners.pytorch import TorchRunner

CONVOLUTIONAL = [{}, networks.FAST, {"backbone": "test_efficientnet"}]
WITH_UNSAVED_BUFFERS = {"backbone": "swin_tiny_patch4_window7_224", "layers": (0,)}


@pytest.mark.parametrize("changes", [*CONVOLUTIONAL, networks.TRANSFORMER, WITH_UNSAVED_BUFFERS])
def test_the_answers_are_those_of_the_plain_network_at_any_batch_size(changes, tmp_path):
    network, path = networks.save(tmp_path, **changes)
    runner = TorchRunner(path, "cpu", "fp32")
    for images in map(networks.pixels, (1, 3, 1)):
        for ours, theirs in zip(runner(images), networks.plain_answers(network, images)):
            np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("changes", [{}, networks.TRANSFORMER])
def test_16_bits_come_close_and_end_in_float32(changes, precision, tmp_path):
    network, path = networks.save(tmp_path, **changes)
    images = networks.pixels(1)
    for ours, theirs in zip(TorchRunner(path, "cpu", precision)(images), networks.plain_answers(network, images)):
        assert ours.dtype == np.float32 and not np.array_equal(ours, theirs)
        np.testing.assert_allclose(ours, theirs, atol=0.03)


@pytest.mark.parametrize(("precision", "fused"), [("fp32", True), ("bf16", False)])
def test_a_cpu_fuses_attention_only_in_float32(precision, fused, tmp_path):
    runner = TorchRunner(networks.save(tmp_path, **networks.TRANSFORMER)[1], "cpu", precision)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        runner(networks.pixels(1))
    assert any("scaled_dot_product" in event.name for event in profile.events()) == fused


def test_loaded_weights_do_not_follow_their_file(tmp_path):
    network, path = networks.save(tmp_path)
    loaded, _ = load_weights(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert loaded.head.out.weight.equal(network.head.out.weight)
