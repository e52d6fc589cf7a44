"""Runs that earlier releases stored. Never regenerate one: add a folder for each new format version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny

from yolov1_cli import Detector, evaluate, resume

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_predicts_scores_and_resumes(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    expected = json.loads(Path("expected.json").read_text())
    found = Detector.load("run", "cpu", "fp32").predict("data/images/val/val0.png", conf=0, iou=1)
    same = np.abs(found.boxes - expected["box"]).max(axis=1) < 0.001
    assert found.scores[same].tolist() == pytest.approx([expected["score"]], rel=1e-4)
    assert evaluate("run").scores.images == 2

    resume("run", device="cpu", precision="fp32")
    assert [row["loss"] for row in tiny.rows(Path("run"))] == pytest.approx(expected["losses"], rel=0.02)
