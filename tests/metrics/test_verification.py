import json
from dataclasses import replace
from pathlib import Path

import pytest
from metrics.references import Scene, found, pycocotools, sample

from yolov1_cli.annotations import Dataset, edit_classes, load_dataset
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics import read_detections, score, verify


def verified(folder, document, results):
    (folder / "instances_val.json").write_text(json.dumps(document))
    (folder / "results.json").write_text(json.dumps(results))
    data = load_dataset(folder / "instances_val.json")
    samples = data.split("valid")
    detections = read_detections(folder / "results.json", data, "valid", samples)
    return verify(data, "valid", samples, detections, score(samples, detections, data.classes))


def simple(*boxes, **extra):
    return {
        "images": [{"id": 5, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": 9, "name": "cat"}],
        "annotations": [{"id": 0, "image_id": "5", "category_id": 9, "bbox": box} | extra for box in boxes],
    }


def result(box):
    return {"image_id": 5.0, "category_id": 9, "bbox": box, "score": 0.9}


@pytest.mark.parametrize("seed", range(4))
def test_a_coco_file_verifies_quietly(seed, tmp_path, capsys):
    scene = Scene(seed, objects=4, shift=seed * 1.37, text_ids=seed == 3)
    report = verified(tmp_path, scene.document(), scene.results)
    assert capsys.readouterr().out == ""
    assert list(report["coco"].values()) == pytest.approx(pycocotools(scene.document(), scene.results).stats, abs=1e-12)
    assert report["difference"] < 1e-12


@pytest.mark.parametrize("seed", range(6))
def test_data_of_another_format_verifies(seed):
    scene = Scene(seed, shift=seed * 1.1, text_ids=True)
    samples = [replace(image, areas=None, annotation_ids=None) for image in scene.samples]
    data = Dataset(Path("data"), "voc", scene.classes, {"val": samples})
    scores = score(samples, scene.detections, scene.classes)
    assert verify(data, "val", samples, scene.detections, scores)["difference"] < 1e-12


def test_id_zero_mixed_ids_and_missing_keys_do_not_trip_pycocotools(tmp_path):
    boxes = [[0, 0, 20, 20], [50, 50, 20, 20]]
    assert verified(tmp_path, simple(*boxes), list(map(result, boxes)))["coco"]["AP"] == pytest.approx(1)


def test_no_detections_and_no_objects_verify(tmp_path):
    assert verified(tmp_path, simple([0, 0, 20, 20]), [])["coco"]["AP"] == 0
    assert verified(tmp_path, simple(), [result([0, 0, 20, 20])])["coco"]["AP"] == -1


def test_a_repair_that_moves_the_score_is_named(tmp_path):
    box = [0, 0, 20, 20]
    with pytest.raises(YoloError, match=r"(?s)instances_val.json: pycocotools gives .* repairs.*repeat"):
        verified(tmp_path, simple(box, box), [result(box)])


def test_clipping_is_named_though_it_gave_no_warning(tmp_path):
    box = [-5, 0, 20, 20]
    with pytest.raises(YoloError, match=r"clipped to their image \(1\), such as one in a.jpg"):
        verified(tmp_path, simple(box), [result(box)])


def test_renamed_classes_verify(tmp_path):
    (tmp_path / "instances_val.json").write_text(json.dumps(simple([0, 0, 20, 20])))
    data = edit_classes(load_dataset(tmp_path / "instances_val.json"), rename={"cat": "pet"})
    samples, detections = data.split("val"), [found([[0, 0, 20, 20]], [1])]
    report = verify(data, "val", samples, detections, score(samples, detections, data.classes))
    assert report["coco"]["AP"] == pytest.approx(1)


def test_wrong_scores_fail():
    samples = [sample([[0, 0, 20, 20]])]
    data = Dataset(Path("data"), "voc", ["cat"], {"val": samples})
    with pytest.raises(YoloError, match="No repair"):
        verify(data, "val", samples, [found([[0, 0, 20, 20]], [1])], score(samples, [found([], [])], ["cat"]))
