import numpy as np
import pytest
import yaml
from PIL import Image

from yolov1_cli.data.shapes import write_shapes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "shapes"
    write_shapes(path)
    return path


def test_the_layout_is_a_yolo_dataset(folder):
    description = yaml.safe_load((folder / "data.yaml").read_text())
    assert description["names"] == ["circle", "square", "triangle"]
    for split, count in (("train", 800), ("val", 101)):
        stems = [f"{index:04}" for index in range(count)]
        assert sorted(path.stem for path in (folder / description[split]).glob("*.jpg")) == stems
        assert sorted(path.stem for path in (folder / "labels" / split).glob("*.txt")) == stems


def test_labels_match_the_pixels(folder):
    share_of_box = [np.pi / 4, 1, 1 / 2]
    alone = set()
    for path in (folder / "labels/val").iterdir():
        rows = np.loadtxt(path, ndmin=2)
        centres, sides = 128 * rows[:, 1:3], 128 * rows[:, 3:]
        assert 1 <= len(rows) <= 3 and sides.min() >= 22 and sides.max() <= 60
        if len(rows) == 1:
            bright = np.asarray(Image.open(folder / "images/val" / f"{path.stem}.jpg")).max(axis=-1) > 145
            assert bright.shape == (128, 128)
            points = np.argwhere(bright)[:, ::-1]
            assert points.min(axis=0) == pytest.approx(centres[0] - sides[0] / 2, abs=2)
            assert points.max(axis=0) + 1 == pytest.approx(centres[0] + sides[0] / 2, abs=2)
            assert bright.sum() / sides.prod() == pytest.approx(share_of_box[int(rows[0, 0])], abs=0.07)
            alone.add(rows[0, 0])
    assert alone == {0, 1, 2}


def test_every_call_writes_the_same_files(folder, tmp_path):
    write_shapes(tmp_path)
    for name in ("images/train/0000.jpg", "images/val/0100.jpg", "labels/val/0100.txt"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
