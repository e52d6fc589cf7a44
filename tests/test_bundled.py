import json
from pathlib import Path

import numpy as np
import pytest
import torch

from yolov1_cli import Detector, load_config, runs
from yolov1_cli.model.packing import packed, unpacked

PHOTO = Path(__file__).parents[1] / "docs" / "images" / "photo.jpg"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_it_is_small_and_is_a_run_of_the_recipe():
    assert runs.BUNDLED.stat().st_size <= 30_000_000
    recipe, run = load_config("voc.yaml"), load_config(runs.run_of(runs.BUNDLED) / runs.CONFIG)
    for name, section in recipe:
        chosen = section.model_dump(exclude_unset=True)
        assert getattr(run, name).model_dump(include=set(chosen)) == chosen


def test_predict_finds_the_astronaut_with_nothing_trained(cli):
    result = cli("predict", PHOTO, "--json")
    best = json.loads(result.out)["detections"][0]
    assert best["class"] == "person"
    found = Detector.load().predict(PHOTO)
    np.testing.assert_allclose(found.boxes[0], best["box"], atol=0.01)


def test_it_exports_in_int8_with_no_data_into_the_working_folder(cli):
    assert cli("export", "--int8").code == 0
    exact, rounded = (Detector.load(weights).predict(PHOTO) for weights in ("bundled", "voc-int8.onnx"))
    assert rounded.labels[0] == exact.labels[0]
    assert rounded.scores[0] == pytest.approx(exact.scores[0], abs=0.1)


def test_a_run_wins_on_the_command_line_but_not_in_python(trained):
    Path("runs/train/1").mkdir(parents=True)
    Path("runs/train/1", runs.BEST).write_bytes((trained / runs.BEST).read_bytes())
    assert runs.find_weights() == Path("runs/train/1", runs.BEST)
    assert runs.find_weights("bundled") == runs.BUNDLED
    assert len(Detector.load().classes) == 20


def test_packing_moves_no_weight_by_more_than_half_its_rows_step():
    rows = torch.randn(400, 300, generator=torch.Generator().manual_seed(0)) * torch.logspace(-4, 2, 400)[:, None]
    rows[7] = 0
    tensors = {"large": rows, "small": rows[:3], "count": torch.tensor(5)}
    stored = packed(tensors)
    assert stored["large"].dtype == torch.int8
    again = unpacked(stored)
    assert again.keys() == tensors.keys()
    assert again["small"].equal(tensors["small"])
    assert ((again["large"] - rows).abs() <= rows.abs().amax(1, keepdim=True) / 253).all()
