import json
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from metrics.references import Scene, devkit, devkit_outcomes, found, pycocotools, sample

from yolov1_cli.boxes import Detections
from yolov1_cli.metrics import overlaps, score

BOX = [10, 10, 50, 50]
SCENES = [
    *({"seed": seed} for seed in range(12)),
    *({"seed": seed, "shift": seed * 1.37, "text_ids": True} for seed in range(12, 24)),
    *({"seed": seed, "images": 2, "classes": 1, "objects": 40, "detections": 220} for seed in range(3)),
    {"seed": 1, "images": 3, "classes": 9, "objects": 3},
]


@pytest.mark.parametrize("settings", SCENES, ids=str)
def test_coco_figures_are_those_of_pycocotools(settings):
    scene = Scene(**settings)
    ours = score(scene.samples, scene.detections, scene.classes)
    theirs = pycocotools(scene.document(), scene.results)
    assert list(ours.coco.values()) == pytest.approx(theirs.stats, abs=1e-12)
    expected = [None if ap < 0 else ap for ap in theirs.eval["precision"][..., 0, -1].mean(axis=(0, 1))]
    assert [row["coco"] for row in ours.classes.values()] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("settings", [scene for scene in SCENES if "shift" not in scene], ids=str)
def test_voc_figures_are_those_of_the_devkit(settings):
    scene = Scene(**settings)
    ours = score(scene.samples, scene.detections, scene.classes)
    expected = [devkit(scene.samples, scene.detections, label) for label in range(len(scene.classes))]
    for key, values in zip(("voc07", "voc12"), zip(*expected)):
        assert [row[key] for row in ours.classes.values()] == pytest.approx(values, abs=1e-12)
        assert ours.map[key] == pytest.approx(np.mean([value for value in values if value is not None]))


@pytest.mark.parametrize("seed", range(8))
def test_best_threshold_has_the_best_mean_f1(seed):
    scene = Scene(seed)
    classes = [devkit_outcomes(scene.samples, scene.detections, label) for label in range(3)]

    def f1(threshold):
        kept = [([hit for value, hit in outcomes if value >= threshold], total) for outcomes, total in classes]
        return sum(Fraction(2 * sum(hits), len(hits) + total) for hits, total in kept if total)

    thresholds = sorted({value for outcomes, _ in classes for value, _ in outcomes}, reverse=True)
    last_kept = max(thresholds, key=f1)
    first_dropped = next((value for value in thresholds if value < last_kept), last_kept)
    best = score(scene.samples, scene.detections, scene.classes).best_threshold
    assert best == pytest.approx((last_kept + first_dropped) / 2)


def test_chunks_and_the_order_of_samples_change_nothing(monkeypatch):
    scene = Scene(5, objects=20)
    whole = score(scene.samples, scene.detections, scene.classes)
    monkeypatch.setattr(overlaps, "_CHUNK", 3)
    assert score(scene.samples[::-1], scene.detections[::-1], scene.classes) == whole


@pytest.mark.parametrize(("stems", "expected"), [(["10", "9"], 0.5), (["b", "a"], 1)])
def test_ties_go_by_the_ids_that_a_conversion_to_coco_gives(stems, expected):
    samples = [sample([BOX], id=stems[0]), sample([], id=stems[1])]
    assert score(samples, [found([BOX], [0.5])] * 2, ["cat"]).map["voc12"] == expected


def test_no_detections_score_zero():
    scores = score([sample([BOX])], [found([], [])], ["cat", "dog"])
    assert scores.map == {"voc07": 0, "voc12": 0, "coco": 0}
    assert list(scores.coco.values()) == [0, 0, 0, -1, 0, -1, 0, 0, 0, -1, 0, -1]
    assert scores.classes["dog"] == {"voc07": None, "voc12": None, "coco": None, "objects": 0}
    assert scores.best_threshold is None


@pytest.mark.parametrize("arguments", [([], [], []), ([], [], ["cat"]), ([sample([])], [found([BOX], [0.9])], ["cat"])])
def test_no_objects_give_valid_json(arguments):
    result = json.loads(json.dumps(score(*arguments).as_dict(), allow_nan=False))
    assert result["map"] == {"voc07": 0, "voc12": 0, "coco": 0}
    assert set(result["coco"].values()) == {-1}


def test_a_difficult_object_is_ignored_by_voc_and_ordinary_in_coco():
    truth = sample([BOX, [100, 100, 140, 140]], difficult=[False, True])
    scores = score([truth], [found([BOX], [0.9])], ["cat"])
    assert scores.classes["cat"] == {"voc07": 1, "voc12": 1, "coco": pytest.approx(51 / 101), "objects": 1}


def test_a_recall_of_exactly_three_tenths_reaches_its_level():
    boxes = [[x, 0, x + 10, 10] for x in range(0, 200, 20)]
    assert score([sample(boxes)], [found(boxes[:3], [0.9] * 3)], ["cat"]).map["voc07"] == pytest.approx(4 / 11)


def test_mismatched_arguments_are_refused():
    with pytest.raises(ValueError, match="as many"):
        score([sample([BOX])], [], ["cat"])
    with pytest.raises(ValueError, match="labels"):
        score([sample([BOX])], [found([BOX], [0.9], [-1])], ["cat"])


@pytest.mark.parametrize("classes", [1, 1200])
def test_a_dense_image_takes_little_memory(classes):
    y = np.arange(2400) * 12.0  # one column, so that no pair is spared
    boxes = np.stack([y * 0, y, y * 0 + 10, y + 10], axis=1)
    labels = np.arange(len(y)) % classes
    detections = Detections(boxes.astype(np.float32), np.linspace(1, 0.1, len(y), dtype=np.float32), labels)
    tracemalloc.start()
    scores = score([sample(boxes, labels)], [detections], [str(label) for label in range(classes)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.map["voc12"] == 1
    assert scores.coco["AR100"] == pytest.approx(min(1, 100 * classes / len(y)))
    assert peak < 16e6  # one matrix of all pairs would take 46e6


def test_scoring_imports_nothing_heavy():
    code = "import sys, yolov1_cli.metrics; print(*{'torch', 'cv2', 'pycocotools'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
