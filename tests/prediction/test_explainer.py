import json
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import pytest
import torch
from clips import write_clip
from PIL import Image
from red_detector import write_photo

from yolov1_cli import Detector, YoloError
from yolov1_cli.exporting import export
from yolov1_cli.images import read_image
from yolov1_cli.prediction import predict
from yolov1_cli.prediction.explainer import passes


class Watched:
    """A runner that counts its images, and finds nothing in the first `blind` of them."""

    def __init__(self, runner):
        self.runner, self.images, self.blind = runner, 0, 0

    def __getattr__(self, name):
        return getattr(self.runner, name)

    def __call__(self, pixels):
        boxes, scores = self.runner(pixels)
        scores[: max(0, self.blind - self.images)] = 0
        self.images += len(pixels)
        return boxes, scores


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return networks.save(tmp_path_factory.mktemp("weights"))


@pytest.fixture
def detector(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detector = Detector.load(saved[1], "cpu", "fp32")
    detector.runner = Watched(detector.runner)
    return detector


def test_weights_and_cells_are_the_network_s_confidences_and_classes(saved, detector):
    network, pixels = saved[0], networks.pixels(1)
    cells = network.grid.read_output(network(network.normalise(torch.from_numpy(pixels))))
    (seen,) = passes(detector, pixels, [(64, 64)], None, None)
    assert seen.weights == pytest.approx(cells.confidence.numpy().ravel(), rel=1e-3)
    assert np.array_equal(seen.cells.labels, cells.classes.argmax(-1).ravel())
    assert (seen.grid, seen.bounded, seen.conf, seen.iou) == (4, True, 0.3, 0.5)


def test_explaining_changes_no_result_and_runs_the_network_once_an_image(detector):
    photos = [write_photo(Path(name)) for name in ("a.jpg", "a.png", "explained.png")]
    photos.append(write_photo(Path("large.jpg"), (2600, 1950)))
    explained = predict(photos, detector, conf=0.001, iou=0.3, explain=True)
    assert detector.runner.images == 4 and explained.detections
    assert [path.name for path in explained.explanations] == ["a.jpg", "a-2.jpg", "explained.jpg", "large.jpg"]
    assert set(explained.explanations) == set(explained.folder.glob("explained/*"))
    plain = predict(photos, detector, conf=0.001, iou=0.3)
    assert len(files := list(plain.folder.iterdir())) == 5
    assert all(file.read_bytes() == (explained.folder / file.name).read_bytes() for file in files)


def test_without_pictures_a_large_photo_is_explained_but_never_decoded_in_full(detector, monkeypatch):
    widths = []

    def reading(*arguments, **options):
        widths.append((rgb := read_image(*arguments, **options)).shape[1])
        return rgb

    monkeypatch.setattr("yolov1_cli.prediction.pipeline.read_image", reading)
    summary = predict(write_photo(Path("a.jpg"), (2600, 1950)), detector, explain=True, pictures=False)
    assert list(summary.folder.rglob("*.jpg")) == summary.explanations and max(widths) == 650


@pytest.mark.parametrize(("blind", "frames"), [(0, [0]), (5, [0, 5]), (8, [0])])
def test_a_video_gets_its_first_frame_and_its_first_with_a_detection(detector, blind, frames):
    detector.runner.blind = blind
    summary = predict(write_clip(Path("a.mp4"), 8), detector, conf=0.001, explain=True, pictures=blind == 0)
    assert [path.name for path in summary.explanations] == [f"a_{frame:06}.jpg" for frame in frames]
    assert summary.frames == detector.runner.images == 8


def test_a_linked_folder_of_inputs_is_not_overwritten(detector):
    photo = write_photo(Path("p/a.jpg"))
    Path("out").mkdir()
    Path("out/explained").symlink_to("../p")
    with pytest.raises(YoloError, match="holds the input"):
        predict(photo, detector, explain=True, out="out", force=True)


def test_the_command_explains_an_onnx_file_without_torch(saved, tmp_path):
    export(saved[1], out=tmp_path / "w.onnx")
    code = "import sys; sys.modules['torch'] = None; from yolov1_cli.cli import main; main()"
    photo = write_photo(tmp_path / "a.png", (4, 3), None)
    command = [sys.executable, "-c", code, "predict", photo, "--weights", "w.onnx", "--explain", "--json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    sheet = Path("runs/predict/1/explained/a.jpg")
    assert result.returncode == 0 and str(sheet) in result.stderr, result.stderr
    assert json.loads(result.stdout)["width"] == 4 and Image.open(tmp_path / sheet).width > 1800
