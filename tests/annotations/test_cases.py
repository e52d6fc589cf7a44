"""Datasets as users have them, each with its right answer."""

import json
from pathlib import Path

import make_cases

from yolov1_cli import YoloError, load_dataset


def same_boxes(found: list[list], wanted: list[list]) -> bool:
    def order(box: list) -> tuple:
        return box[0], [round(value) for value in box[1:]]

    return len(found) == len(wanted) and all(
        a[0] == b[0] and all(abs(x - y) <= 0.01 for x, y in zip(a[1:], b[1:]))
        for a, b in zip(sorted(found, key=order), sorted(wanted, key=order))
    )


def fault(case: Path) -> str | None:
    expected = json.loads((case / "expected.json").read_bytes())
    try:
        dataset = load_dataset(case / expected["source"])
    except YoloError as error:
        message = str(error).replace(str(case), "")
        if expected["outcome"] == "ok":
            return f"refused: {message}"
        missing = [text for text in expected["mentions"] if text not in message]
        return f"the error omits {missing}: {message}" if missing else None
    if expected["outcome"] == "error":
        return "accepted broken input"

    by_path = any("/" in key for key in expected["images"])
    samples = {}
    for split in dataset.splits.values():
        for sample in split:
            path = Path(sample.path).resolve()
            samples[path.relative_to(case / "input").as_posix() if by_path else path.name] = sample
    if sorted(samples) != sorted(expected["images"]):
        return f"images {sorted(samples)}, expected {sorted(expected['images'])}"
    if not set(expected["classes"]) <= set(dataset.classes):
        return f"classes {dataset.classes}, expected {expected['classes']}"
    for key, wanted in expected["images"].items():
        sample = samples[key]
        if [sample.width, sample.height] != wanted["size"]:
            return f"{key}: size {sample.width}x{sample.height}, expected {wanted['size']}"
        found = [[dataset.classes[label], *map(float, box)] for label, box in zip(sample.labels, sample.boxes)]
        if not same_boxes(found, wanted["boxes"]):
            return f"{key}: boxes {found}, expected {wanted['boxes']}"
    warnings = "\n".join(map(str, dataset.warnings)).replace(str(case), "")
    missing = [text for text in expected["warns"] if text not in warnings]
    return f"no warning names {missing}" if missing else None


def test_every_case(tmp_path):
    for build in make_cases.voc_cases, make_cases.yolo_cases, make_cases.coco_cases:
        build(tmp_path.resolve())
    faults = {case.name: fault(case) for case in tmp_path.resolve().iterdir()}
    assert len(faults) == 49
    assert {name: problem for name, problem in faults.items() if problem} == {}
