import json
import subprocess
import sys
from pathlib import Path

import pytest
from clips import read_clip, write_clip
from red_detector import RedDetector, write_photo


@pytest.fixture
def detector(monkeypatch):
    detector = RedDetector()
    monkeypatch.setattr("yolov1_cli.detector.Detector.load", lambda *arguments: detector)
    return detector


def test_plain_output_is_one_line_an_image_or_frame(cli, detector):
    write_photo(Path("a.jpg"))
    write_photo(Path("b.jpg"), red=None)
    write_clip(Path("c.mp4"), 2)
    result = cli("predict", ".")
    assert result.code == 0
    assert result.out == "a.jpg: 1 red\nb.jpg: nothing\nc.mp4, frame 0: 1 red\nc.mp4, frame 1: 1 red\n"
    assert "3 detections in 2 images and 2 frames" in result.err and str(Path("runs/predict/1")) in result.err


def test_json_output_has_the_documented_keys(cli, detector):
    result = cli("predict", write_photo(Path("a.png")), "--json", "--conf", "0.5", "--iou", "0.3", "--no-pictures")
    detection = {"class": "red", "label": 1, "score": 0.75, "box": [48, 24, 96, 72]}
    assert json.loads(result.out) == {"source": "a.png", "width": 192, "height": 96, "detections": [detection]}
    assert detector.settings == {(0.5, 0.3)} and not list(Path("runs").rglob("*.jpg"))


@pytest.mark.parametrize("format", ["json", "csv", "coco", "voc", "yolo"])
def test_every_format_takes_images_and_videos_of_one_name(cli, detector, format):
    sources = write_photo(Path("a.jpg")), write_photo(Path("a.png")), write_clip(Path("a.mp4"), 2)
    assert cli("predict", *sources, "--format", format, "--out", "out").code == 0
    files = {path.name for path in Path("out").rglob("*") if path.is_file() and path.stat().st_size}
    assert files > {"a.jpg", "a-2.jpg", "a-3.webm"}


def test_an_image_that_does_not_decode_ends_in_status_1(cli, detector):
    Path("bad.heic").write_bytes(b"\0\0\0\x18ftypheic")
    result = cli("predict", "bad.heic", write_photo(Path("good.jpg")))
    assert (result.code, result.out) == (1, "good.jpg: 1 red\n")
    assert "bad.heic" in result.err and "error: 1 of the sources" in result.err


@pytest.mark.parametrize("option", [("--conf", "25"), ("--conf", "nan"), ("--iou", "-1"), ("--format", "xml")])
def test_wrong_usage_is_status_2(cli, option):
    assert cli("predict", "a.jpg", *option).code == 2


def test_ctrl_c_is_status_130_and_leaves_a_playable_video(cli, detector, monkeypatch):
    detect = detector.detect

    def interrupted(*arguments):
        if len(detector.batches) == 5:
            raise KeyboardInterrupt
        return detect(*arguments)

    monkeypatch.setattr(detector, "detect", interrupted)
    assert cli("predict", write_clip(Path("a.mp4"), 40), "--out", "out").code == 130
    assert 12 <= len(read_clip("out/a.webm")) <= 20


def test_a_missing_source_is_reported_before_torch_loads_or_a_folder_is_made(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from yolov1_cli.cli import main; main()"
    command = [sys.executable, "-c", code, "predict", "absent.jpg"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("error: absent.jpg: no such file")
    assert not list(tmp_path.iterdir())


def test_an_empty_result_names_the_threshold_unless_it_was_given(cli, detector):
    red, empty = write_photo(Path("a.jpg")), write_photo(Path("b.jpg"), red=None)
    assert f"threshold of {detector.threshold} in 1 of them" in cli("predict", red, empty).err
    assert "threshold" not in cli("predict", red).err + cli("predict", empty, "--conf", "0.5").err
