"""Class names for an imported model. Darknet's files hold none."""

from collections import Counter
from pathlib import Path

from yolov1_cli.annotations.class_names import MAX_NAMES_BYTES
from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import read_text

# In the order of the released models, and spelt as in each dataset's own annotations.
_RELEASED = {
    "PASCAL VOC": (
        "aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog, horse, motorbike, "
        "person, pottedplant, sheep, sofa, train, tvmonitor"
    ),
    "COCO": (
        "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign, "
        "parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella, "
        "handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, "
        "skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, "
        "sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, "
        "dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, "
        "refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"
    ),
}


def default_names(count: int) -> list[str]:
    for dataset, text in _RELEASED.items():
        if len(names := text.split(", ")) == count:
            log.info(f"The {count} classes get the names of {dataset}. If they are others, add --names FILE")
            return names
    log.warning(f"the {count} classes are named by number, from 0. Scoring matches by name, so add --names FILE")
    return [str(label) for label in range(count)]


def read_names(path: Path, count: int) -> list[str]:
    """One name a line. Blank lines do not count, nor do lines that start with # unless the count needs them."""
    names = [name for line in read_text(path, MAX_NAMES_BYTES).splitlines() if (name := line.strip())]
    if len(names) != count:
        names = [name for name in names if not name.startswith("#")]
    if len(names) != count:
        raise YoloError(f"{path}: has {len(names)} names, but the cfg has classes={count}. Give one name a line.")
    [(name, times)] = Counter(names).most_common(1)
    if times > 1:
        raise YoloError(f"{path}: has {name!r} {times} times. Classes are matched by name, so give each its own.")
    return names
