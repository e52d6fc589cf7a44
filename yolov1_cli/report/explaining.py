"""One sheet that shows how the detector came to its result: five titled panels and a key to their colours."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from yolov1_cli.errors import counted
from yolov1_cli.images import stretch
from yolov1_cli.report import panels
from yolov1_cli.report.drawing import Colour, class_colour
from yolov1_cli.report.lettering import legible, lettering
from yolov1_cli.report.panels import Pass

_PANEL_AREA = 600 * 450
_ASPECTS = 0.5, 3.0  # of a panel, as width over height; a photo beyond them is stretched, as the network sees it
_GAP, _TITLE, _TEXT, _LINE, _ROW = 28, 27, 18, 24, 38  # pixels
_PAPER, _CARD, _TRACK = (255, 255, 255), (243, 245, 248), (221, 225, 232)
_INK, _SOFT_INK = (16, 22, 36), (84, 93, 110)


def panel_size(size: tuple[int, int]) -> tuple[int, int]:
    """The width and height of a panel for an image of this size. Its area is the same for every image."""
    aspect = min(max(size[0] / size[1], _ASPECTS[0]), _ASPECTS[1])
    return round(math.sqrt(_PANEL_AREA * aspect)), round(math.sqrt(_PANEL_AREA / aspect))


def draw_explanation(rgb: np.ndarray, seen: Pass) -> np.ndarray:
    """The sheet for an (H, W, 3) image, which may be given at any resolution."""
    width, height = panel_size(seen.size)
    photo = stretch(rgb, width, height)
    steps = panels.grid_panel, panels.boxes_panel, panels.classes_panel, panels.candidates_panel, panels.result_panel
    pictures = [*(Image.fromarray(step(photo, seen)) for step in steps), _key(seen, width, height)]
    texts = [(title, list(_wrapped(text, width))) for title, text in captions(seen)]

    heading = 2 * _LINE + _LINE * max(len(lines) for _, lines in texts)
    columns = 2 if width > 2 * height else 3
    across, down = width + _GAP, heading + height + _GAP
    sheet = Image.new("RGB", (_GAP + columns * across, _GAP + len(pictures) // columns * down), _PAPER)
    for index, (picture, (title, lines)) in enumerate(zip(pictures, texts)):
        left, top = _GAP + index % columns * across, _GAP + index // columns * down
        sheet.paste(_INK, (left - 5, top - 4), lettering(title, _TITLE))
        for number, line in enumerate(lines):
            sheet.paste(_SOFT_INK, (left - 4, top + 36 + number * _LINE), lettering(line, _TEXT))
        sheet.paste(picture, (left, top + heading))
    return np.asarray(sheet)


def captions(seen: Pass) -> list[tuple[str, str]]:
    """The title and the text of each panel."""
    boxes = counted(len(seen.boxes), "box", "boxes")
    weight = "confidence" if seen.bounded else "best score (confidence x class value)"
    return [
        (
            "1. The grid",
            f"{seen.grid} x {seen.grid} cells. An object belongs to the cell that holds its centre, "
            "marked here for each detection.",
        ),
        (
            "2. Every box",
            f"One pass gives {boxes}, {len(seen.boxes) // seen.grid**2} a cell. "
            f"The darker a box, the higher its {weight}.",
        ),
        ("3. The class map", "The boxes of a cell share one class. The stronger its colour, the higher their score."),
        (
            "4. The candidates",
            f"Score = confidence x class value. The threshold of {seen.conf:.3g} "
            f"keeps {len(seen.candidates):,} of the {boxes}.",
        ),
        (
            "5. The result",
            f"NMS drops each box whose IoU with a better one of its class is over {seen.iou:.3g}, "
            f"and leaves {len(seen.found):,}.",
        ),
        ("The leading classes", "Each one's best score beside the threshold, and its boxes in panels 4 and 5."),
    ]


def leading_classes(seen: Pass) -> list[tuple[int, float, int, int]]:
    """Label, best score, candidates and detections of each class that is some box's best. The highest come first."""
    ranked = seen.best[np.argsort(-seen.best.scores, kind="stable")]
    firsts = ranked[np.sort(np.unique(ranked.labels, return_index=True)[1])]
    return [
        (label, score, int((seen.candidates.labels == label).sum()), int((seen.found.labels == label).sum()))
        for label, score in zip(firsts.labels.tolist(), firsts.scores.tolist())
    ]


def _key(seen: Pass, width: int, height: int) -> Image.Image:
    """A row a class, for as many as fit: its colour and name, a bar for its best score, and its counts."""
    card = Image.new("RGB", (width, height), _CARD)
    pen = ImageDraw.Draw(card)
    start, end = round(0.33 * width), width - 172  # of the bars

    def along(score: float) -> int:
        return round(start + (end - start) * min(max(score, 0), 1))

    def write_row(texts: list[str], top: int, ink: Colour) -> None:
        for text, right in zip(texts, (width - 122, width - 64, width - 12)):
            mask = lettering(text, _TEXT - 2)
            card.paste(ink, (right - mask.width, top + 2), mask)

    write_row(["score", "in 4", "in 5"], 10, _SOFT_INK)
    for row, (label, score, *counts) in enumerate(leading_classes(seen)[: (height - 8) // _ROW - 1], 1):
        top, ink = 10 + row * _ROW, _INK if counts[0] else _SOFT_INK
        pen.rounded_rectangle((14, top + 4, 29, top + 19), 4, class_colour(label))
        card.paste(ink, (34, top), _name(seen.classes[label], label, start - 36))
        pen.rectangle((start, top + 7, end, top + 16), _TRACK)
        pen.rectangle((start, top + 7, along(score), top + 16), class_colour(label))
        pen.line((along(seen.conf), top + 1, along(seen.conf), top + 22), _INK, 2)
        write_row([f"{score:.2f}", *map(str, counts)], top, ink)
    return card


def _name(name: str, label: int, width: int) -> Image.Image:
    """The mask of as much of a class name as fits."""
    for longest in range(40, 3, -1):
        text, font_name = legible(name, label, longest)
        if (mask := lettering(text, _TEXT, font_name)).width <= width:
            break
    return mask


def _wrapped(text: str, width: int) -> Iterator[str]:
    line, *words = text.split()
    for word in words:
        if lettering(f"{line} {word}", _TEXT).width > width:
            yield line
            line = word
        else:
            line += f" {word}"
    yield line
