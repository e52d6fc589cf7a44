import json
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import read_clip, write_clip
from PIL import Image
from red_detector import RedDetector, write_photo

from yolov1_cli.errors import YoloError
from yolov1_cli.prediction import predict
from yolov1_cli.report.drawing import class_colour


@pytest.fixture
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RedDetector()


def run(sources, detector, **options):
    records = []
    return predict(sources, detector, on_result=records.append, **options), records


def saved(folder):
    (file,) = Path(folder).glob("*.json*")
    return [json.loads(line) for line in file.read_text().splitlines()]


def box_of(record):
    (detection,) = record["detections"]
    return detection["box"]


def test_each_image_gets_its_own_boxes_and_picture_in_order(detector):
    for index in range(10):
        write_photo(Path(f"p/{index}/a.png"), red=(16 * index, 30, 16 * index + 40, 80))
    summary, records = run("p", detector, conf=0.4, iou=0.6)
    assert (summary.folder, summary.images, summary.detections, summary.failed) == (Path("runs/predict/1"), 10, 10, [])
    assert [box_of(record) for record in records] == [[16 * index, 30, 16 * index + 40, 80] for index in range(10)]
    assert saved(summary.folder) == records
    assert (detector.batches, detector.settings) == ([4, 4, 2], {(0.4, 0.6)})
    for index, name in enumerate(["a", *(f"a-{number}" for number in range(2, 11))]):
        red, green, _ = Image.open(summary.folder / f"{name}.jpg").getpixel((16 * index + 20, 60))
        assert red > 200 and green < 50


def test_a_large_turned_photo_is_read_small_but_answered_and_drawn_at_full_size(detector):
    exif = Image.Exif()
    exif[0x0112] = 6  # shown a quarter turn clockwise
    photo = write_photo(Path("a.jpg"), (1920, 960), (0, 0, 960, 240), exif=exif)
    drawn, (record,) = run(photo, detector)
    plain, plain_records = run(photo, detector, pictures=False)
    assert (record["width"], record["height"]) == (960, 1920)
    assert box_of(record) == pytest.approx([720, 0, 960, 960], abs=20)
    assert plain_records == [record] and not list(plain.folder.glob("*.jpg"))
    assert all(96 <= width < 960 for width, _ in detector.seen)
    picture = Image.open(drawn.folder / "a.jpg")
    assert picture.size == (960, 1920)
    assert picture.getpixel((int(box_of(record)[0]) + 3, 500)) == pytest.approx(class_colour(1), abs=25)


def test_sources_that_do_not_decode_are_named_and_the_rest_go_on(detector, caplog):
    write_photo(Path("p/z.jpg"))
    Path("p/cut.jpg").write_bytes(Path("p/z.jpg").read_bytes()[:700])
    Path("p/empty.png").touch()
    Path("p/link.jpg").symlink_to("gone.jpg")
    Path("p/text.mp4").write_text("no video")
    summary, records = run("p", detector)
    assert [Path(path).name for path in summary.failed] == ["cut.jpg", "empty.png", "link.jpg", "text.mp4"]
    assert all(path in caplog.text for path in summary.failed)
    assert [Path(record["source"]).name for record in records] == ["z.jpg"]


@pytest.mark.parametrize("out", ["p", ".", "alias", "links"])
def test_inputs_are_never_overwritten(detector, out):
    before = write_photo(Path("p/a.jpg")).read_bytes()
    Path("alias").symlink_to("p")
    Path("links").mkdir()
    Path("links/a.jpg").symlink_to("../p/a.jpg")
    with pytest.raises(YoloError, match="holds the input"):
        predict("links", detector, out=out, force=True)
    assert Path("p/a.jpg").read_bytes() == before


def test_force_replaces_links_to_inputs_instead_of_writing_through_them(detector):
    inputs = {path: path.read_bytes() for path in (write_photo(Path("a.jpg")), write_clip(Path("b.mp4")))}
    Path("out").mkdir()
    Path("out/a.jpg").hardlink_to("a.jpg")
    Path("out/b.webm").symlink_to("../b.mp4")
    with pytest.raises(YoloError, match="--force"):
        predict(list(inputs), detector, out="out")
    predict(list(inputs), detector, out="out", force=True)
    assert {path: path.read_bytes() for path in inputs} == inputs


@pytest.mark.parametrize("video", [False, True])
def test_reading_stays_a_fixed_distance_ahead(detector, video):
    sources = [write_clip(Path("a.mp4"), 80)] if video else [write_photo(Path(f"{n}.jpg")) for n in range(80)]
    read = []
    predict(sources, detector, on_result=lambda record: read.append(len(detector.seen)))
    assert len(read) == 80 and max(number - done for done, number in enumerate(read)) < 25


def test_a_turned_video_gives_a_line_and_an_annotated_frame_for_each_frame(detector, caplog):
    caplog.set_level("INFO", "yolov1")
    summary, records = run(write_clip(Path("clip.mp4"), 10, turned=True), detector)
    assert [(record["frame"], record["width"], record["height"]) for record in records] == [
        (frame, 64, 96) for frame in range(10)
    ]
    assert all(box_of(record) == pytest.approx([48, 0, 64, 32], abs=2) for record in records)
    assert saved(summary.folder) == records and summary.frames == 10
    frames = np.array(read_clip(summary.folder / "clip.webm"))
    assert frames[:, 80, 10, 1].tolist() == pytest.approx(range(0, 80, 8), abs=6)
    assert (frames[:, :12, 28:44, 0].mean(axis=(1, 2)) > 150).all()  # the caption
    assert "clip.mp4: 10 frames" in caplog.text and "a second" in caplog.text


def test_one_of_a_thing_is_singular(detector, caplog):
    caplog.set_level("INFO", "yolov1")
    predict([write_photo(Path("a.jpg"), red=None), write_clip(Path("b.mp4"), 1)], detector)
    assert "b.mp4: 1 frame, " in caplog.text and "1 detection in 1 image and 1 frame, " in caplog.text


def test_a_cut_off_video_is_used_as_far_as_it_goes_with_a_warning(detector, caplog):
    data = write_clip(Path("a.avi"), 200).read_bytes()
    Path("a.avi").write_bytes(data[: len(data) // 2])
    summary = predict("a.avi", detector, pictures=False)
    assert 0 < summary.frames < 180 and "of about 200 frames" in caplog.text
    assert not list(summary.folder.glob("*.webm"))


def test_ctrl_c_ends_a_camera_with_whole_files_that_agree(detector, monkeypatch):
    clip, open_capture = write_clip(Path("clip.mp4"), 60), cv2.VideoCapture
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda source, *rest: open_capture(str(clip) if isinstance(source, int) else source, *rest)
    )

    def interrupt(record):
        if record["frame"] == 9:
            raise KeyboardInterrupt

    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        predict("3", detector, out="out", on_result=interrupt)
    assert 10 <= len(read_clip("out/camera3.webm")) == len(saved("out")) <= 11
    assert set(detector.batches) == {1} and set(threading.enumerate()) <= threads


def test_an_absent_camera_is_reported_before_any_folder_is_made(detector, monkeypatch):
    closed = cv2.VideoCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *arguments: closed)
    with pytest.raises(YoloError, match="no camera of that number"):
        predict(7, detector)
    assert not Path("runs").exists()
