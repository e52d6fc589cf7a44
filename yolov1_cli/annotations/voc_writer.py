"""Writing PASCAL VOC, as the devkit tree that torchvision's `VOCDetection(root, year="2007")` opens."""

from collections.abc import Sequence
from html import escape

from yolov1_cli.annotations.coordinates import to_voc
from yolov1_cli.annotations.output import Output
from yolov1_cli.annotations.records import NOT_TEXT, Dataset, Sample

_TOP = ("VOCdevkit", "VOC2007")
_ANNOTATION = """<?xml version="1.0" encoding="utf-8"?>
<annotation>
  <folder>VOC2007</folder>
  <filename>{name}</filename>
  <size><width>{width}</width><height>{height}</height><depth>3</depth></size>
  <segmented>0</segmented>
{objects}</annotation>
"""
_OBJECT = """  <object>
    <name>{name}</name>
    <pose>{pose}</pose>
    <truncated>{truncated}</truncated>
    <occluded>{occluded}</occluded>
    <difficult>{difficult:d}</difficult>
    <bndbox><xmin>{:.13g}</xmin><ymin>{:.13g}</ymin><xmax>{:.13g}</xmax><ymax>{:.13g}</ymax></bndbox>
  </object>
"""


def write_voc(dataset: Dataset, output: Output) -> None:
    """Every image is named `<id>.jpg`, whatever its content, because VOC's readers add that suffix to the id."""
    samples = list(dict.fromkeys(sample for split in dataset.splits.values() for sample in split))
    names = dict(zip(samples, output.place_images(samples, *_TOP, "JPEGImages", suffix=".jpg")))
    stems = {sample: name.removesuffix(".jpg") for sample, name in names.items()}
    classes = [_text(name) for name in dataset.classes]
    files = {f"{stem}.xml": sample for sample, stem in stems.items()}
    output.write_labels(output.folder(*_TOP, "Annotations"), files, lambda s: _annotation(s, names[s], classes))

    lists = dict(dataset.splits)
    if union := [sample for name in ("train", "val", "trainval") for sample in lists.get(name, [])]:
        lists["trainval"] = list(dict.fromkeys(union))
    for name, members in lists.items():
        (output.folder(*_TOP, "ImageSets", "Main") / f"{name}.txt").write_bytes(_lines([stems[s] for s in members]))
    one_line = [name for name in dataset.classes if len(name.splitlines()) == 1]
    (output.folder(*_TOP) / "classes.txt").write_bytes(_lines(one_line))

    output.note_unlabelled(samples)
    output.losses["crowd boxes, written as difficult"] += sum(int(sample.crowd.sum()) for sample in samples)


def _lines(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _text(text: str) -> str:
    return NOT_TEXT.sub("", escape(text, quote=False)).replace("\r", "&#13;")


def _annotation(sample: Sample, name: str, classes: list[str]) -> str:
    objects = [
        _OBJECT.format(
            *box,
            name=classes[label],
            pose=_text(str(details.get("pose", "Unspecified"))),
            truncated=details.get("truncated", 0),
            occluded=details.get("occluded", 0),
            difficult=not trainable,
        )
        for box, label, trainable, details in zip(
            to_voc(sample.boxes).round(3).tolist(),
            sample.labels.tolist(),
            sample.trainable.tolist(),
            sample.details or [{}] * len(sample.labels),
        )
    ]
    return _ANNOTATION.format(name=_text(name), width=sample.width, height=sample.height, objects="".join(objects))
