from pathlib import Path

import pytest

from yolov1_cli.errors import YoloError
from yolov1_cli.prediction.sources import find_sources


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(*requests):
    return [source.origin.as_posix() for source in find_sources(requests)]


def names(*files):
    touch(*files)
    return [source.name for source in find_sources(files)]


def test_a_folder_is_searched_in_natural_order_without_litter():
    wanted = ["p/day2/x.png", "p/day10/x.MP4", "p/img2.jpg", "p/IMG3.JPG", "p/img10.jpg"]
    touch(*wanted, "p/._img2.jpg", "p/.cache/a.jpg", "p/__MACOSX/a.jpg", "p/@eaDir/a.jpg", "p/Thumbs.db", "p/a.txt")
    assert found("p") == found("p/**/*.*") == wanted


def test_requests_keep_their_order_and_each_file_comes_once():
    touch("b.jpg", "a.jpg")
    assert found("b.jpg", ".", Path("a.jpg").absolute()) == ["b.jpg", "a.jpg"]


def test_earlier_results_are_searched_only_when_asked_for():
    touch("a.jpg", "runs/predict/1/a.jpg", "runs/predict/mine/a.jpg", "runs/check/1/a.jpg")
    assert found(".") == ["a.jpg"]
    assert found("runs/predict") == ["runs/predict/1/a.jpg", "runs/predict/mine/a.jpg"]
    assert found("runs") == ["runs/check/1/a.jpg", *found("runs/predict")]


def test_linked_folders_are_followed_once():
    touch("p/a.jpg", "elsewhere/b.jpg")
    Path("p/loop").symlink_to(".")
    Path("p/more").symlink_to("../elsewhere")
    assert found("p") == ["p/a.jpg", "p/more/b.jpg"]


def test_real_names_win_over_globs_and_cameras():
    touch("a[1].jpg", "a1.jpg", "a2.jpg", "trip [2024]/b.jpg", "0/c.jpg")
    assert found("a[1].jpg") == ["a[1].jpg"]
    assert found("a[12].jpg") == ["a1.jpg", "a2.jpg"]
    assert found("trip [2024]") == found("trip [2024]/*.jpg") == ["trip [2024]/b.jpg"]
    assert found("0") == ["0/c.jpg"]


@pytest.mark.parametrize("request_", ["absent.jpg", "absent/*.jpg", "*.png", "2024", "x" * 300, ""])
def test_a_request_that_leads_nowhere_is_named(request_):
    touch("a.jpg")
    with pytest.raises(YoloError, match="no such file") as error:
        found("a.jpg", request_)
    assert str(error.value).startswith(f"{request_}:")


def test_heic_is_named_and_a_folder_of_nothing_else_is_an_error(caplog):
    touch("p/IMG_1.HEIC", "p/notes.txt")
    with pytest.raises(YoloError, match="p: holds no images"):
        found("p")
    assert "IMG_1.HEIC" in caplog.text and "JPEG" in caplog.text


def test_repeated_stems_are_numbered_without_taking_another_file_s_name():
    assert names("a.jpg", "a.png", "sub/A.jpg", "a-2.jpg", "b.c.jpg") == ["a", "a-3", "A-4", "a-2", "b.c"]


def test_a_video_s_frames_never_take_the_name_of_an_image():
    assert names("clip.mp4", "clip_000001.jpg", "other.mp4") == ["clip-2", "clip_000001", "other"]


def test_long_names_leave_room_for_a_suffix():
    first, second = names("é" * 125 + ".jpg", "é" * 124 + "x.jpg")
    assert first != second and len(second.encode()) < 220
