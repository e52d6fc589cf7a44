import os
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from clips import read_clip, write_clip

from yolov1_cli.errors import YoloError
from yolov1_cli.video import VideoReader, VideoWriter

RED = pytest.approx([255, 0, 0], abs=12)


def test_frames_come_in_order_as_rgb(tmp_path):
    with closing(VideoReader(write_clip(tmp_path / "a.mp4"))) as reader:
        frames = [reader.read() for _ in range(7)]
        assert (reader.rate, reader.length, frames.pop()) == (12, 6, None)
    assert [int(frame[50, 70, 1]) for frame in frames] == pytest.approx([0, 8, 16, 24, 32, 40], abs=4)
    assert frames[0][4, 4].tolist() == RED


def test_a_phone_video_is_turned_upright(tmp_path):
    with closing(VideoReader(write_clip(tmp_path / "a.mp4", turned=True))) as reader:
        frame = reader.read()
    assert frame.shape == (96, 64, 3) and frame[4, -4].tolist() == RED


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize("name", ["take:1.mp4", "видео 100%d.mp4", os.fsdecode(b"caf\xe9.mp4")])
def test_awkward_names_open(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "a.mp4").rename(name)
    with closing(VideoReader(Path(name))) as reader:
        assert reader.read().shape == (64, 96, 3)


def test_a_file_that_is_no_video_gets_one_message(tmp_path, capfd):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(YoloError, match=r"a\.mp4: does not open as a video"):
        VideoReader(tmp_path / "a.mp4")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("rate", "frames"), [(29.97, 5), (240, 1), (0.5, 2)])
def test_the_writer_makes_vp8_webm_in_silence(tmp_path, capfd, rate, frames):
    path = tmp_path / "a.webm"
    with closing(VideoWriter(path, rate)) as writer:
        for _ in range(frames):
            writer.write(np.full((49, 65, 3), (255, 0, 0), np.uint8))
    assert capfd.readouterr() == ("", "")
    assert b"webm" in path.read_bytes()[:64] and b"V_VP8" in path.read_bytes()
    assert [frame[20, 20].tolist() for frame in read_clip(path)] == [RED] * frames
    assert VideoReader(path).rate == pytest.approx(rate, rel=0.01)


def test_a_disk_that_fills_up_is_reported(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    writer = VideoWriter(tmp_path / "a.webm", 30)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(YoloError, match=r"a\.webm.*Free some space"), closing(writer):
            for frame in np.random.default_rng(0).integers(256, size=(20, 64, 64, 3), dtype=np.uint8):
                writer.write(frame)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
