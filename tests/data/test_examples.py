import colorsys
from itertools import islice

import numpy as np
import pytest
import tiny
import torch

from yolov1_cli import convert_annotations, load_dataset
from yolov1_cli.config import AugmentConfig
from yolov1_cli.data.augment import Augmenter
from yolov1_cli.data.examples import Examples, Source
from yolov1_cli.data.features import FeatureCache
from yolov1_cli.data.loading import Order
from yolov1_cli.devices import Runtime
from yolov1_cli.grid import Grid
from yolov1_cli.training.feed import feed

STILL = AugmentConfig(scale=0, shift=0, flip=0, saturation=1, exposure=1)


def test_boxes_follow_their_pixels():
    augment = Augmenter(AugmentConfig(scale=0.4, shift=0.3, flip_vertical=0.5, min_visible=0.1))
    image, results = np.zeros((200, 200, 3), np.uint8), set()
    image[30:110, 20:80, 0] = 255
    for seed in range(40):
        moved, boxes, labels = augment(image, np.array([[0.1, 0.15, 0.4, 0.55]]), np.array([7]), seed)
        rows, columns = np.nonzero(moved[..., 0].astype(int) - moved[..., 1] > 100)
        if len(boxes):
            assert labels.tolist() == [7]
            painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(boxes[0] * 200, painted, atol=1.1)
            results.add((boxes[0, 0] + boxes[0, 2] > 1, boxes[0, 1] + boxes[0, 3] > 1))
    assert len(results) == 4  # the two flips are independent


def test_saturation_and_value_are_scaled_by_up_to_the_factor():
    augment = Augmenter(STILL.replace(saturation=1.5, exposure=1.5))
    colour = np.array([120, 90, 60])
    image = np.full((4, 4, 3), colour, np.uint8)
    pixels = [augment(image, np.zeros((0, 4)), np.zeros(0, int), seed)[0][0, 0] for seed in range(200)]
    ratios = np.array([colorsys.rgb_to_hsv(*pixel / 255) for pixel in pixels]) / colorsys.rgb_to_hsv(*colour / 255)
    np.testing.assert_allclose(ratios.min(0), [1, 1 / 1.5, 1 / 1.5], atol=0.07)
    np.testing.assert_allclose(ratios.max(0), [1, 1.5, 1.5], atol=0.07)


def examples(data, source=None, **changes):
    source = source or Source(load_dataset(data).splits["train"], 32, memory=1e9)
    return Examples(source, Grid(4, 2, 2), tiny.config(data, **changes))


def test_a_sample_depends_on_seed_epoch_and_index_alone(data):
    ours = examples(data)
    alone = ours[0, [3]].inputs.values[0]
    assert np.array_equal(ours[0, [1, 3]].inputs.values[1], alone)
    assert not np.array_equal(ours[1, [3]].inputs.values[0], alone)
    assert not np.array_equal(examples(data, train_seed=1)[0, [3]].inputs.values[0], alone)


@pytest.mark.parametrize("format", ["voc", "coco"])
def test_the_formats_give_the_same_targets(format, data, tmp_path):
    convert_annotations(data, tmp_path / format, format)
    key = 0, list(range(14))
    np.testing.assert_allclose(examples(tmp_path / format)[key].targets, examples(data)[key].targets, atol=1e-5)


def test_difficult_and_crowd_objects_are_not_targets(data):
    ours = examples(data)
    ours.source.samples[0].difficult[:] = ours.source.samples[1].crowd[:] = True
    assert (ours[0, [0, 1, 2]].targets[..., 4] >= 0).any(axis=(1, 2)).tolist() == [False, False, True]


def test_mirrored_features_go_with_mirrored_targets(data, tmp_path):
    samples, cache = load_dataset(data).splits["train"], FeatureCache(tmp_path, [(2, 4)])
    cache.keep(samples[0].path, np.arange(32, dtype=np.float16))
    source = Source(samples, 32, cache=cache)
    plain, mirrored = (examples(data, source, augment_flip=flip, loss_neighbours=0)[0, [0]] for flip in (0, 1))
    maps = [feed(batch.inputs, source, None, Runtime.choose("cpu"), batch.mirrored)[0] for batch in (plain, mirrored)]
    assert maps[0].flip(3).equal(maps[1])
    boxes = []
    for batch in plain, mirrored:
        coordinates, labels, *_ = Grid.read_target(torch.from_numpy(batch.targets))
        boxes.append(Grid(4, 1, 2).corners(coordinates)[labels >= 0].flatten().tolist())
    x0, y0, x1, y1 = boxes[0]
    assert boxes[1] == pytest.approx([1 - x1, y0, 1 - x0, y1], abs=1e-6)


def test_kept_images_stay_within_their_budget(data):
    source = Source(load_dataset(data).splits["train"], 32, memory=10_000)
    source.load(list(range(14)))
    assert 0 < sum(image.nbytes for image in source._kept.values()) <= 10_000


def test_an_epoch_visits_every_image_once_over_all_processes():
    order = Order(images=23, batch=6, seed=1)
    shares = [list(islice(order.keys(0, rank, 2), 8)) for rank in range(2)]
    for epoch in range(2):
        assert sorted(i for keys in shares for at, some in keys if at == epoch for i in some) == list(range(23))
    assert [len(a) + len(b) for (_, a), (_, b) in zip(*shares)] == [order.size(step) for step in range(8)]
    assert list(islice(order.keys(3, 1, 2), 5)) == shares[1][3:]


def test_a_cached_view_keeps_the_targets_of_the_pixels_that_it_was_made_from(data, tmp_path):
    samples, cache = load_dataset(data).splits["train"], FeatureCache(tmp_path, [(2, 4)])
    made = examples(data, Source(samples, 32, cache=cache), train_views=3, augment_flip=0)
    first = [made[epoch, [0]] for epoch in range(3)]
    assert np.array_equal(first[0].inputs.values, Source(samples, 32).load([0]).values)
    assert len({batch.inputs.values.tobytes() for batch in first}) == 3
    assert len({batch.targets.tobytes() for batch in first}) == 3
    for number, batch in enumerate(first):
        cache.keep(samples[0].path, np.full(32, number, np.float16), batch.inputs.views[0])
    for number, batch in enumerate(first):
        again = made[3 + number, [0]]
        assert (again.inputs.values == number).all()
        assert np.array_equal(again.targets, batch.targets)
    changed = examples(data, Source(samples, 32, cache=cache), train_views=3, augment_flip=0, augment_scale=0.1)
    assert changed[1, [0]].inputs.values.dtype == np.uint8
