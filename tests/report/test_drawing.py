import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolov1_cli.report.drawing import class_colour, draw_boxes


def blank(width=400, height=300):
    return np.full((height, width, 3), 7, np.uint8)


def painted(picture):
    return (picture != 7).any(axis=-1)


def draw(boxes, name="cat", scores=None):
    return draw_boxes(blank(), np.array(boxes, float), np.zeros(len(boxes), int), [name], scores)


def test_the_outline_lies_on_the_box_and_the_input_is_kept():
    original = blank()
    picture = draw_boxes(original, np.array([[100.0, 100, 300, 200]]), np.array([1]), ["cat", "dog"])
    assert not painted(original).any()
    assert np.flatnonzero(painted(picture)[150]).tolist() == [100, 101, 298, 299]
    assert np.flatnonzero(painted(picture)[:, 250]).tolist() == [100, 101, 198, 199]
    assert tuple(picture[150, 100]) == class_colour(1)


def test_no_boxes_gives_an_equal_copy():
    original = blank()
    picture = draw_boxes(original, np.empty((0, 4)), np.empty(0, int), ["cat"], np.empty(0))
    assert picture is not original and np.array_equal(picture, original)


def test_twenty_classes_have_colours_that_can_be_told_apart():
    colours = np.array([class_colour(label) for label in range(20)])
    distances = np.linalg.norm(colours[:, None] - colours, axis=-1)
    assert distances[~np.eye(20, dtype=bool)].min() > 40


def test_lines_grow_with_the_picture():
    picture = draw_boxes(blank(2000, 1500), np.array([[500.0, 500, 1500, 1000]]), np.array([0]), ["cat"])
    assert 10 <= painted(picture)[800].sum() <= 24


def test_a_caption_in_the_corner_is_moved_inside_whole():
    middle = painted(draw([[100, 100, 104, 104]], "a long name"))[:100]
    corner = painted(draw([[396, 0, 400, 4]], "a long name"))
    assert corner.sum() == middle.sum() > 400


def test_the_best_score_keeps_its_caption_uncovered():
    box = [100, 100, 200, 200]
    alone = draw([box], scores=np.array([0.9]))
    crowded = draw([box] * 12, scores=np.array([0.1] * 6 + [0.9] + [0.2] * 5))
    caption = painted(alone) & (np.arange(300) < 100)[:, None]
    assert caption.any() and np.array_equal(crowded[caption], alone[caption])


@pytest.mark.parametrize("names", [("猫", "犬"), ("кот", "пёс"), ("é", "è")])
def test_names_outside_ascii_are_never_a_row_of_missing_glyph_marks(names):
    first, second = (draw([[100, 100, 200, 200]], name) for name in names)
    assert not np.array_equal(first, second) or np.array_equal(first, draw([[100, 100, 200, 200]], "#0"))


@given(
    st.integers(1, 60),
    st.integers(1, 60),
    st.lists(st.tuples(*[st.floats(-100, 200)] * 4), min_size=1, max_size=4),
    st.text(max_size=50),
)
def test_any_picture_box_and_name_can_be_drawn(width, height, boxes, name):
    picture = draw_boxes(blank(width, height), np.array(boxes), np.zeros(len(boxes), int), [name], np.ones(len(boxes)))
    assert picture.shape == (height, width, 3) and painted(picture).any()


def test_drawing_does_not_import_torch():
    code = "import sys, yolov1_cli.report.drawing; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
