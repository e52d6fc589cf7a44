"""Small datasets for tests, written by hand rather than by the writers under test."""

import io
import json

from PIL import Image

SIZE = (100, 50)
CAT, DOG = ("cat", 10, 5, 30, 25), ("dog", 40, 10, 90, 45)


def picture(size=SIZE, codec="JPEG", orientation=None, colour=(200, 90, 30)):
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    buffer = io.BytesIO()
    Image.new("RGB", size, colour).save(buffer, codec, **({"exif": exif} if orientation else {}))
    return buffer.getvalue()


JPEG = picture()


def write(root, files):
    """Write {relative path: bytes, text or a JSON value} and return the root."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, bytes | str) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def xml(*boxes, size=SIZE, filename="x.jpg", extra=""):
    objects = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, x0, y0, x1, y1 in boxes
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>{sides}\n{objects}</annotation>\n"


def rows(*boxes, names=("cat", "dog")):
    w, h = SIZE
    return "".join(
        f"{names.index(name)} {(x0 + x1) / 2 / w} {(y0 + y1) / 2 / h} {(x1 - x0) / w} {(y1 - y0) / h}\n"
        for name, x0, y0, x1, y1 in boxes
    )


def coco(images, categories=(("cat", 1), ("dog", 2)), **extra):
    """From {file_name: boxes}. `extra` goes into every annotation."""
    boxes = [(number, box) for number, own in enumerate(images.values(), 1) for box in own]
    return {
        "images": [
            {"id": number, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
            for number, name in enumerate(images, 1)
        ],
        "annotations": [
            {"id": own, "image_id": image, "category_id": dict(categories)[name], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            | extra
            for own, (image, (name, x0, y0, x1, y1)) in enumerate(boxes, 1)
        ],
        "categories": [{"id": own, "name": name} for name, own in categories],
    }


def boxes_of(dataset, sample):
    return [(dataset.classes[label], *box) for label, box in zip(sample.labels, sample.boxes.round(2).tolist())]


def contents(dataset):
    """{split: {stem: boxes}}"""
    return {
        name: {sample.path.stem: boxes_of(dataset, sample) for sample in samples}
        for name, samples in dataset.splits.items()
    }


def kinds(dataset):
    return {warning.kind for warning in dataset.warnings}
