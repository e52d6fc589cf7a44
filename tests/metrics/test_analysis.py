import json
from collections import Counter

import numpy as np
import pytest
from metrics.references import Scene, devkit_outcomes, found, sample

from yolov1_cli.annotations import load_dataset
from yolov1_cli.metrics import diagnose, read_detections
from yolov1_cli.metrics.analysis import CATEGORIES
from yolov1_cli.metrics.thresholds import confusions, outcome_at, sweep

GROUPS = [
    "bird cat cow dog horse sheep person",
    "aeroplane bicycle boat bus car motorbike train",
    "chair diningtable sofa",
    "aeroplane bird",
]
VOC = sorted({"bottle", "pottedplant", "tvmonitor", *" ".join(GROUPS).split()})
CAT, DOG, CHAIR = [0, 0, 100, 100], [200, 0, 300, 100], [400, 0, 500, 100]
NAMES = ["cat", "dog", "chair"]


def overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared) if shared else 0


def slow_analysis(samples, detections, classes, label):
    """A detection at a time, as the rules read."""
    total = sum(int(((s.labels == label) & s.trainable).sum()) for s in samples)
    rows = [
        (score, truth, box)
        for truth, image in sorted(zip(samples, detections), key=lambda pair: pair[0].id)
        for box, score in zip(image.boxes[image.labels == label].tolist(), image.scores[image.labels == label])
    ]
    counts, claimed = dict.fromkeys(CATEGORIES, 0) | {"missed": total}, set()
    for _, truth, box in sorted(rows, key=lambda row: -row[0])[:total]:
        values = [overlap(box, other) for other in truth.boxes.tolist()]
        near = sorted((index for index, value in enumerate(values) if value >= 0.1), key=lambda index: -values[index])
        own = [index for index in near if truth.labels[index] == label]
        if free := [index for index in own if values[index] >= 0.5 and (truth.id, index) not in claimed]:
            claimed.add((truth.id, free[0]))
            counts["correct"] += 1
            counts["missed"] -= int(truth.trainable[free[0]])
        elif own or not near:
            counts["localisation" if own else "background"] += 1
        else:
            both = {classes[label], classes[truth.labels[near[0]]]}
            counts["similar" if any(both <= set(group.split()) for group in GROUPS) else "other"] += 1
    return counts


def assert_as_slow(samples, detections, classes):
    errors = diagnose(samples, detections, classes).errors
    slow = [slow_analysis(samples, detections, classes, label) for label in range(len(classes))]
    assert [{key: row[key] for key in slow[0]} for row in errors.classes.values()] == slow
    counts = np.array([[row[name] for name in CATEGORIES] for row in slow])
    expected = np.mean([row / row.sum() for row in counts if row.any()], axis=0)
    assert list(errors.shares.values()) == pytest.approx(expected)
    assert sum(errors.shares.values()) == pytest.approx(1)
    return errors


@pytest.mark.parametrize(
    ("box", "category"),
    [
        (CAT, "correct"),
        ([0, 0, 50, 100], "correct"),
        ([0, 0, 49, 100], "localisation"),
        ([0, 0, 10, 100], "localisation"),
        ([-900, 0, 100, 100], "localisation"),  # its centre is as far from the object as an IoU of 0.1 allows
        ([80, 0, 300, 100], "similar"),  # 0.07 with the cat
        ([50, 0, 300, 100], "localisation"),  # 0.17 with the cat outranks 0.4 with the dog
        (DOG, "similar"),
        (CHAIR, "other"),
        ([250, 0, 500, 100], "other"),  # more of the chair than of the dog
        ([0, 0, 9, 100], "background"),
        ([0, 200, 100, 300], "background"),
    ],
)
def test_each_category(box, category):
    errors = diagnose([sample([CAT, DOG, CHAIR], [0, 1, 2])], [found([box], [0.9])], NAMES).errors
    assert errors.shares == {name: float(name == category) for name in CATEGORIES}
    assert errors.misses["missed"] == 3 - (category == "correct")


def test_a_duplicate_is_a_localisation_error_and_only_the_best_n_count():
    errors = diagnose([sample([CAT, DOG])], [found([CAT, CAT, DOG], [0.9, 0.8, 0.7])], ["cat"]).errors
    assert (errors.shares["correct"], errors.shares["localisation"], errors.misses["missed"]) == (0.5, 0.5, 1)


def test_a_detection_has_a_second_choice_and_may_take_a_difficult_object():
    truth = sample([CAT, [0, 0, 100, 90], DOG, CHAIR], difficult=[False, False, True, False])
    errors = diagnose([truth], [found([CAT, CAT, DOG], [0.9, 0.8, 0.7])], ["cat"]).errors
    assert (errors.shares["correct"], errors.misses["objects"], errors.misses["missed"]) == (1, 3, 1)


@pytest.mark.parametrize("seed", range(12))
def test_random_scenes_agree_with_a_slow_analysis(seed):
    scene = Scene(seed, classes=5, objects=12, detections=14)
    assert_as_slow(scene.samples, scene.detections, ["aeroplane", "bird", "cat", "car", "bottle"])


@pytest.mark.realdata
def test_voc2007_test_agrees_with_a_slow_analysis(real_data):
    data = load_dataset(real_data("voc07_scoring") / "VOC2007")
    samples = data.split("test")
    detections = read_detections(real_data("voc07_scoring") / "detections", data, "test", samples)
    assert assert_as_slow(samples, detections, data.classes).paper


@pytest.mark.parametrize(
    ("grid", "hits", "lost", "rest"),
    [(7, [], 2, 3), (7, [2], 2, 2), (7, [0, 1], 1, 2), (7, [0, 1, 2, 3], 0, 1), (80, [0], 0, 4), (None, [0], None, 4)],
)
def test_a_cell_excuses_all_its_objects_but_one(grid, hits, lost, rest):
    boxes = [[0, 0, 20, 20], [20, 0, 40, 20], [40, 0, 60, 20], CHAIR, [401, 0, 500, 100]]
    samples = [sample(boxes, [0, 1, 0, 0, 1], difficult=[0, 0, 0, 0, 1]), sample(boxes[:1], id="b")]
    detections = [found([boxes[hit] for hit in hits], [0.9] * len(hits), samples[0].labels[hits]), found([], [])]
    misses = diagnose(samples, detections, ["cat", "dog"], grid).errors.misses
    assert misses == {"objects": 5, "missed": 5 - len(hits), "lost_cell": lost, "rest": rest}


def test_the_papers_figures_come_only_with_vocs_classes():
    def errors(classes):
        return diagnose([sample([CAT])], [found([CAT], [1])], classes).errors

    paper = errors(VOC[::-1]).paper
    assert (paper["YOLO"]["localisation"], paper["Fast R-CNN"]["background"]) == (0.19, 0.136)
    assert [sum(shares.values()) for shares in paper.values()] == pytest.approx([1, 1])
    assert errors(VOC[:-1]).paper is errors([*VOC, "fox"]).paper is None
    assert "similar" in errors(NAMES).categories
    assert "similar" not in errors(["cat", "chair"]).categories


@pytest.mark.parametrize(
    "arguments",
    [([], [], []), ([sample([])], [found([CAT], [0.9])], ["cat"]), ([sample([CAT])], [found([], [])], ["cat"])],
)
def test_with_no_objects_or_no_detections_there_are_no_shares(arguments):
    assert json.loads(json.dumps(diagnose(*arguments, 7).errors.as_dict(), allow_nan=False))["shares"] is None


@pytest.mark.parametrize("seed", range(4))
def test_the_sweep_agrees_with_the_devkit(seed):
    scene, thresholds = Scene(seed), np.array([0, 3, 6, 11, 12]) / 12
    rates = sweep(diagnose(scene.samples, scene.detections, scene.classes).matching, thresholds)
    classes = [devkit_outcomes(scene.samples, scene.detections, label) for label in range(3)]
    for index, threshold in enumerate(thresholds):
        kept = [([hit for value, hit in rows if value >= threshold], total) for rows, total in classes if total]
        precisions = [np.mean(hits) for hits, _ in kept if hits]
        assert rates["F1"][index] == pytest.approx(np.mean([2 * sum(hits) / (len(hits) + n) for hits, n in kept]))
        assert rates["recall"][index] == pytest.approx(np.mean([sum(hits) / n for hits, n in kept]))
        assert rates["precision"][index] == pytest.approx(np.mean(precisions or np.nan), nan_ok=True)


def test_the_confusion_matrix_counts_each_object_and_detection_once():
    truth = sample([CAT, DOG, CHAIR], [0, 1, 2])
    detections = found([CAT, CAT, DOG, DOG, CHAIR], [0.9, 0.95, 0.6, 0.7, 0.1], [0, 1, 0, 2, 2])
    matching = diagnose([truth], [detections], NAMES).matching
    entries = Counter(zip(*confusions(matching, outcome_at(matching, 0.5))))
    assert entries == {(0, 0): 1, (1, 2): 1, (2, 3): 1, (3, 0): 1, (3, 1): 1}
