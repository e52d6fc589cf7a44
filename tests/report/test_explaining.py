import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yolov1_cli.report import panels
from yolov1_cli.report.drawing import class_colour
from yolov1_cli.report.explaining import captions, draw_explanation, leading_classes, panel_size
from yolov1_cli.selection import detections

PHOTO = np.full((200, 400, 3), 90, np.uint8)


def passed(boxes, scores, grid, size=(800, 400), classes=("cat", "dog", "owl"), bounded=True, conf=0.25):
    (found,) = detections(boxes[None], scores[None], [size], conf, 0.5, False)
    return panels.Pass(boxes, scores, found, size, classes, grid, bounded, conf, 0.5)


def scene(**options):
    """On a 4 x 4 grid: a dog that two cells of row 1 find, and in row 3 a confident box of no clear class."""
    boxes, scores = np.zeros((4, 4, 2, 4)), np.zeros((4, 4, 2, 3))
    boxes[1, 2, 1], scores[1, 2, 1] = (0.4, 0.1, 0.8, 0.6), (0.1, 0.8, 0)
    boxes[1, 1, 0], scores[1, 1, 0] = (0.35, 0.1, 0.75, 0.6), (0, 0.4, 0)
    boxes[3, 0, 0], scores[3, 0, 0] = (0.05, 0.7, 0.2, 0.95), (0.21, 0.2, 0.19)
    return passed(boxes.reshape(-1, 4), scores.reshape(-1, 3), 4, **options)


def coloured(picture):
    return np.ptp(picture, axis=-1) > 40


def test_the_grid_marks_the_cell_under_the_centre_of_a_detection():
    picture = panels.grid_panel(PHOTO, scene())
    rows, columns = np.nonzero(coloured(picture))
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([200, 50, 300, 100], abs=2)
    assert np.flatnonzero(picture[180, :, 0] != 90).tolist() == [100, 200, 300]
    assert np.flatnonzero(picture[:, 20, 0] != 90).tolist() == [50, 100, 150]


def test_boxes_are_as_dark_as_their_confidence():
    row = panels.boxes_panel(PHOTO, scene())[..., 0]
    dog, unsure, repeat, nothing = row[70, 160], row[165, 20], row[70, 140], row[70, 100]
    assert dog < unsure < repeat < nothing


def test_raw_outputs_are_weighted_by_score_and_the_sheet_says_so():
    row = panels.boxes_panel(PHOTO, scene(bounded=False))[..., 0]
    assert row[70, 160] < row[70, 140] < row[165, 20]
    assert "its best score" in captions(scene(bounded=False))[1][1] and "its confidence" in captions(scene())[1][1]


def test_the_class_map_shows_each_cell_s_class_as_strongly_as_its_score():
    cells = panels.classes_panel(PHOTO, scene())[25::50, 50::100].astype(int)
    assert np.argwhere(coloured(cells)).tolist() == [[1, 1], [1, 2], [3, 0]]
    off = np.abs(cells - class_colour(1)).max(axis=-1)
    assert off[1, 2] < 15 < off[1, 1] and cells[3, 0].argmax() == np.argmax(class_colour(0))


def test_the_candidates_hold_the_repeat_that_the_result_lacks():
    candidates, result = panels.candidates_panel(PHOTO, scene()), panels.result_panel(PHOTO, scene())
    assert [tuple(candidates[70, x]) for x in (140, 160)] == [class_colour(1)] * 2
    assert tuple(result[70, 160]) == class_colour(1) and not coloured(result)[70, :159].any()
    assert not coloured(candidates)[130:].any() and (PHOTO == 90).all()


def test_the_text_and_the_key_give_the_counts():
    text = " ".join(text for _, text in captions(scene()))
    assert all(part in text for part in ("4 x 4 cells", "32 boxes, 2 a cell", "0.25 keeps 2 of the 32", "leaves 1."))
    assert leading_classes(scene()) == [(1, 0.8, 2, 1), (0, 0.21, 0, 0)]


def test_a_score_at_the_threshold_is_no_candidate():
    assert [len(scene(conf=conf).candidates) for conf in (0.39, 0.4, 0.8)] == [2, 1, 0]


def test_a_panel_has_the_shape_of_the_photo_within_limits():
    assert panel_size((4, 3)) == panel_size((8160, 6120)) == (600, 450)
    assert panel_size((1, 5000)) == panel_size((100, 200)) and panel_size((5000, 1)) == (900, 300)


def test_the_sheet_holds_the_five_panels_whole():
    photo, seen = np.full((450, 600, 3), 90, np.uint8), scene(size=(600, 450))
    sheet = draw_explanation(photo, seen).tobytes()
    for step in panels.grid_panel, panels.boxes_panel, panels.classes_panel, panels.candidates_panel:
        assert all(row.tobytes() in sheet for row in step(photo, seen)[::90])
    assert panels.result_panel(photo, seen)[200].tobytes() in sheet


@settings(max_examples=15)
@given(
    st.sampled_from([1, 7, 80]),
    st.sampled_from([1, 80]),
    st.sampled_from([(1, 1), (3, 900), (900, 3), (64, 48)]),
    st.sampled_from([0, 0.3, 1e6]),
    st.sampled_from(["猫", "кот", "<b>$x$\n", "", "m" * 200]),
)
def test_any_grid_photo_name_and_raw_output_can_be_drawn(grid, classes, size, spread, name):
    random = np.random.default_rng(grid)
    boxes = np.sort(random.normal(0.5, spread, (grid * grid * 2, 2, 2)), axis=1).reshape(-1, 4)
    scores = random.normal(0, spread, (len(boxes), classes)) * (random.random((len(boxes), 1)) < 20 / len(boxes))
    seen = passed(boxes, scores, grid, size, [name] * classes, bounded=False)
    sheet = draw_explanation(np.zeros((size[1], size[0], 3), np.uint8), seen)
    assert sheet.dtype == np.uint8 and 1000 < min(sheet.shape[:2]) <= max(sheet.shape[:2]) < 2400
