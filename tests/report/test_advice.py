import shlex

import pytest
from report.scenes import diagnosis, history, settings

from yolov1_cli import load_config
from yolov1_cli.report.advice import advise
from yolov1_cli.report.confusion import Mixup

A, B, SMALL = [0, 0, 100, 100], [200, 0, 300, 100], [500, 400, 520, 420]
LOOSE, AWAY = [200, 0, 230, 100], [300, 300, 400, 400]
LONG = [[0, 0, 90, 60], [25, 0, 65, 130]]  # their centres share a cell of a 7 x 7 grid


@pytest.mark.parametrize(
    ("scene", "changes", "claim", "evidence", "option"),
    [
        (([A, B], [A, LOOSE]), {}, "Loose boxes", "50.0%", "--set model.input_size=448 --set model.grid=14"),
        (([A, B], [A, LOOSE]), {"model_head": "linear"}, "Loose boxes", "50.0%", "--set model.input_size=448"),
        (([A, B], [A, LOOSE]), {"model_input_size": 1024}, "Loose boxes", "50.0%", "--epochs 6"),
        (([A, B], [A, LOOSE]), {"loss_box": "squared"}, "Loose boxes", "50.0%", "--set loss.box=giou"),
        (([A, B], [A, B], [0, 1], [1, 0]), {}, "Wrong classes", "100.0%", "--set loss.class_weight=1.4"),
        (([A, B], [A, AWAY]), {}, "Boxes on background", "50.0%", "--epochs 6"),
        (([A, B], []), {}, "There are too few", "120 of the 120", "--epochs 6"),
        ((LONG, [LONG[0], AWAY]), {}, "The grid", "and 60 of those", "--set model.grid=14"),
        ((LONG, LONG[:1]), {"model_head": "linear"}, "The grid", "60 of", "--set model.grid=14 --set model.head=conv"),
        (([A, B], [A, B]), {}, "No kind of error", "100.0%", ""),
        (([], [A]), {}, "There is nothing", "no objects", "yolov1 check DATA"),
    ],
)
def test_the_first_sentence_names_the_largest_fault(scene, changes, claim, evidence, option):
    (first,) = advise(diagnosis(*scene), [], [], settings(**changes))
    assert first.claim.startswith(claim)
    assert evidence in first.evidence
    assert first.option == option
    overrides = dict(word.split("=") for word in shlex.split(option) if "=" in word)
    assert {key: str(load_config(None, overrides).flat()[key]) for key in overrides} == overrides


def test_saved_detections_that_were_cut_short_are_told_to_keep_low_scores():
    (first,) = advise(diagnosis([A, B], [A], grid=None), [], [], {"eval.detections": "saved.json"})
    assert "--conf 0.001" in first.option


def test_the_commonest_mixup_is_named():
    (first,) = advise(diagnosis([A, B], [A, B], [0, 1], [1, 0]), [Mixup("dog", "cat", 60)], [], {})
    assert first.evidence.index("dog") < first.evidence.index("taken for") < first.evidence.index("cat")


def test_small_objects_a_weak_class_and_a_small_sample_are_remarked_on():
    _, small, weak, rough = advise(diagnosis([A, B, SMALL], [A, B], [0, 0, 1], images=10), [], [], settings())
    assert "Of the 10 " in small.evidence
    assert "100% are missed, against 0%" in small.evidence
    assert "dog" in weak.claim
    assert "30 objects" in rough.evidence


@pytest.mark.parametrize(
    ("rows", "changes", "options"),
    [
        (history([0.3, None, 0.5, 0.6]), {}, ["--epochs 8"]),
        (history([0.3, 0.5, 0.6]), {"train_epochs": None, "train_time": "1m"}, ["--time 2m"]),
        (history([0.3, 0.6, 0.5]), {}, ["--epochs 2"]),
        (history([0.3, 0.6, 0.6]), {}, []),
        (history([None, None], [1, 2]), {}, ["--set train.lr=0.002"]),
        (history([None, None]), {}, []),
    ],
)
def test_the_curves_give_advice_on_length_and_rate(rows, changes, options):
    assert [finding.option for finding in advise(None, [], rows, settings(**changes))] == options
