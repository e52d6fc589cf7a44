"""Write small synthetic detection datasets, each with its right answer. Needs only Pillow.

    python make_cases.py OUT_DIR

Writes OUT_DIR/<case>/{input/,expected.json}. In expected.json, `source` is the path that a user passes, `images` has
every image's size and boxes, and `warns` and `mentions` are texts that some warning, or the error, must hold.
"""

import io
import json
import shutil
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIZE = (64, 48)
PORTRAIT = (48, 64)
NAMES = ["cat", "dog"]
# True boxes: (class, x_min, y_min, x_max, y_max), continuous 0-based edges.
A = [("cat", 4, 6, 24, 30), ("dog", 34, 10, 58, 42)]
B = [("dog", 10, 8, 40, 28)]
C = [("cat", 30, 20, 50, 44)]
TALL = [("cat", 4, 6, 20, 22), ("dog", 14, 38, 42, 60)]  # fits PORTRAIT only
COLOURS = [(170, 20, 20), (20, 40, 170), (10, 100, 30), (90, 20, 110)]
T = Image.Transpose
UNDO_EXIF = {3: T.ROTATE_180, 5: T.TRANSPOSE, 6: T.ROTATE_90, 8: T.ROTATE_270}
# Start of a macOS "._name" resource-fork companion file.
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        " + b"\x00\xb0\xff" * 8


class Case:
    """One case folder. Paths given to its methods are relative to input/."""

    def __init__(self, group, name, about, source="", classes=NAMES, key_by_path=False):
        self.dir = group / name
        self.classes, self.key_by_path, self.images = list(classes), key_by_path, {}
        self.head = {"about": about, "source": f"input/{source}".rstrip("/"), "format": name.split("_")[0]}

    def write(self, rel, data, encoding="utf-8"):
        if isinstance(data, dict):
            data = json.dumps(data, indent=1, ensure_ascii=False)
        path = self.dir / "input" / rel
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode(encoding))

    def image(self, rel, boxes, size=SIZE, exif=None, mode="RGB", codec=None, tail=b""):
        """Paint the true boxes into an image and record them as the expected answer."""
        im = Image.new("RGB", size, (235, 235, 235))
        draw = ImageDraw.Draw(im)
        for name, x0, y0, x1, y1 in boxes:
            draw.rectangle([round(x0), round(y0), round(x1) - 1, round(y1) - 1], COLOURS[self.classes.index(name) % 4])
        codec = codec or {".png": "PNG", ".bmp": "BMP"}.get(Path(rel).suffix.lower(), "JPEG")
        options = {"quality": 95, "subsampling": 0} if codec == "JPEG" else {}
        if exif:
            im = im.transpose(UNDO_EXIF[exif])
            options["exif"] = Image.Exif()
            options["exif"][0x0112] = exif
        im = im.quantize(8) if mode == "P" else im.convert(mode)
        buffer = io.BytesIO()
        im.save(buffer, codec, **options)
        self.write(rel, buffer.getvalue() + tail)
        key = rel if self.key_by_path else Path(rel).name
        assert key not in self.images, key
        self.images[key] = {"size": list(size), "boxes": [list(b) for b in boxes]}

    def voc(self, name, boxes):
        """A faultless image and XML in the JPEGImages/ + Annotations/ layout."""
        self.image(f"JPEGImages/{name}", boxes)
        self.write(f"Annotations/{Path(name).stem}.xml", xml(name, objects(boxes)))

    def yolo(self, rel, boxes, text=None, size=SIZE, **image_options):
        """An image and its label file (beside it, or under labels/ if it is under images/)."""
        self.image(rel, boxes, size, **image_options)
        label = Path(rel.replace("images/", "labels/", 1)).with_suffix(".txt")
        self.write(label, rows(boxes, self.classes, size) if text is None else text)

    def ok(self, *warns):
        self._finish(outcome="ok", classes=self.classes, images=self.images, warns=list(warns))

    def error(self, *mentions):
        self._finish(outcome="error", mentions=list(mentions))

    def _finish(self, **rest):
        text = json.dumps({**self.head, **rest}, indent=1, ensure_ascii=False)
        (self.dir / "expected.json").write_text(text + "\n", encoding="utf-8")


def bndbox(xmin, ymin, xmax, ymax):
    return f"<bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin><xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox>"


def obj(name, *voc_numbers, before="", after="", flags=True):
    """One <object>; the numbers are written as given."""
    tags = "<pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>" if flags else ""
    return f"  <object>\n    <name>{name}</name>{tags}{before}\n    {bndbox(*voc_numbers)}{after}\n  </object>\n"


def objects(boxes, **options):
    return "".join(obj(n, x0 + 1, y0 + 1, x1, y1, **options) for n, x0, y0, x1, y1 in boxes)


def xml(filename, body, size=SIZE, declare=None, extra="", depth=3):
    head = f'<?xml version="1.0" encoding="{declare}"?>\n' if declare else ""
    dims = f"  <size><width>{size[0]}</width><height>{size[1]}</height><depth>{depth}</depth></size>\n" if size else ""
    return f"{head}<annotation>\n  <filename>{filename}</filename>{extra}\n{dims}{body}</annotation>\n"


def rows(boxes, names=NAMES, size=SIZE):
    w, h = size
    return "".join(
        f"{names.index(n)} {(x0 + x1) / 2 / w:.6f} {(y0 + y1) / 2 / h:.6f} {(x1 - x0) / w:.6f} {(y1 - y0) / h:.6f}\n"
        for n, x0, y0, x1, y1 in boxes
    )


def many(n):
    """n small separate boxes, to push a bad row down to a line number that can be recognised."""
    return [(NAMES[i % 2], 2 + 10 * (i % 6), 2 + 12 * (i // 6), 8 + 10 * (i % 6), 10 + 12 * (i // 6)) for i in range(n)]


def coco(files, categories=None, first_id=1, size=SIZE):
    """A faultless COCO dict from {file_name: boxes}; categories is {name: id}."""
    categories = categories or {"cat": 1, "dog": 2}
    data = {
        "info": {"description": "synthetic"},
        "licenses": [],
        "images": [],
        "annotations": [],
        "categories": [{"id": i, "name": n, "supercategory": "thing"} for n, i in categories.items()],
    }
    for image_id, (file_name, boxes) in enumerate(files.items(), first_id):
        data["images"].append({"id": image_id, "file_name": file_name, "width": size[0], "height": size[1]})
        for n, x0, y0, x1, y1 in boxes:
            data["annotations"].append(
                {
                    "id": first_id + len(data["annotations"]),
                    "image_id": image_id,
                    "category_id": categories[n],
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": abs((x1 - x0) * (y1 - y0)),
                    "iscrowd": 0,
                    "segmentation": [],
                }
            )
    return data


def rename(boxes, *names):
    return [(names[NAMES.index(b[0])], *b[1:]) for b in boxes]


def voc_cases(g):
    c = Case(g, "voc_devkit_splits", "Clean VOCdevkit tree with train, val, trainval, test and per-class lists")
    root = "VOCdevkit/VOC2007"
    for stem, boxes in {"000001": A, "000002": B, "000003": C}.items():
        c.image(f"{root}/JPEGImages/{stem}.jpg", boxes)
        c.write(f"{root}/Annotations/{stem}.xml", xml(f"{stem}.jpg", objects(boxes)))
    for name, text in {
        "train": "000001\n",
        "val": "000002\n",
        "trainval": "000001\n000002\n",
        "test": "000003\n",
        "cat_train": "000001  1\n",
        "cat_val": "000002 -1\n",
    }.items():
        c.write(f"{root}/ImageSets/Main/{name}.txt", text)
    c.ok()

    def single(name, about, boxes, text, stem="yard", encoding="utf-8", warn=False, classes=NAMES):
        c = Case(g, name, about, classes=classes)
        c.voc("plain.jpg", rename(A, *classes))
        c.image(f"JPEGImages/{stem}.jpg", boxes)
        c.write(f"Annotations/{stem}.xml", text, encoding)
        c.ok(*([stem] if warn else []))

    single(
        "voc_float_coords",
        "Corner values have decimals",
        [("dog", 10.5, 7.25, 40.75, 28.0)],
        xml("yard.jpg", obj("dog", "11.5", "8.25", "40.75", "28.0")),
    )
    single(
        "voc_size_zero", "<size> says 0 x 0; the image has the real size", B, xml("yard.jpg", objects(B), size=(0, 0))
    )
    single("voc_no_size", "No <size> element", B, xml("yard.jpg", objects(B), size=None))
    single(
        "voc_no_optional_tags",
        "Objects lack pose, truncated and difficult",
        B,
        xml("yard.jpg", objects(B, flags=False)),
    )
    parts = (
        f"<part><name>head</name>{bndbox(12, 10, 18, 16)}</part><part><name>foot</name>{bndbox(30, 22, 38, 27)}</part>"
    )
    single(
        "voc_nested_part", "<part> boxes inside an object are not objects", B, xml("yard.jpg", objects(B, after=parts))
    )
    single(
        "voc_utf8_bom",
        "XML starts with a UTF-8 byte-order mark",
        B,
        xml("yard.jpg", objects(B), declare="utf-8"),
        encoding="utf-8-sig",
    )
    single(
        "voc_gbk_declared",
        "XML is declared and encoded as GBK, with Chinese class names",
        rename(B, "猫", "狗"),
        xml("yard.jpg", objects(rename(B, "猫", "狗")), declare="GBK"),
        encoding="gbk",
        classes=["猫", "狗"],
    )
    single(
        "voc_utf16",
        "XML is UTF-16 with a byte-order mark",
        B,
        "\ufeff" + xml("yard.jpg", objects(B), declare="UTF-16"),
        encoding="utf-16-le",
    )
    single(
        "voc_xmin_zero",
        "xmin = ymin = 0 clips to the edge silently",
        [("dog", 0, 0, 20, 16)],
        xml("yard.jpg", obj("dog", 0, 0, 20, 16)),
    )
    single(
        "voc_one_pixel_wide",
        "xmin = xmax is one pixel wide in VOC, so the box is kept",
        [("dog", 20, 8, 21, 28)],
        xml("yard.jpg", obj("dog", 21, 9, 21, 28)),
    )
    single(
        "voc_zero_area",
        "An all-zero box is dropped with a warning",
        B,
        xml("misclick.jpg", obj("cat", 0, 0, 0, 0) + objects(B)),
        stem="misclick",
        warn=True,
    )
    single(
        "voc_swapped_corners",
        "min and max are exchanged: order them first, then subtract 1; warn",
        B,
        xml("backwards.jpg", obj("dog", 40, 28, 11, 9)),
        stem="backwards",
        warn=True,
    )
    single(
        "voc_stale_filename",
        "Files were renamed after labelling, so <filename> and <path> are stale",
        B,
        xml("IMG_0417.jpg", objects(B), extra="<path>D:\\photos\\IMG_0417.jpg</path>"),
    )

    c = Case(g, "voc_error_truncated_xml", "One XML file stops part-way")
    c.voc("plain.jpg", A)
    c.image("JPEGImages/cutoff.jpg", A)
    c.write("Annotations/cutoff.xml", xml("cutoff.jpg", objects(A))[:-70])
    c.error("cutoff.xml")


def yolo_cases(g):
    yaml = "train: images/train\nval: images/val\nnc: 2\nnames: [cat, dog]\n"

    def base(name, about, text=yaml, **options):
        c = Case(g, name, about, "data.yaml", **options)
        c.write("data.yaml", text)
        c.yolo("images/train/plain.jpg", rename(A, *c.classes[:2]))
        c.yolo("images/val/other.jpg", rename(C, *c.classes[:2]))
        return c

    c = base(
        "yolo_three_splits",
        "Clean data.yaml with train, val and test",
        "path: .\ntrain: images/train\nval: images/val\ntest: images/test\nnames:\n  0: cat\n  1: dog\n",
    )
    c.yolo("images/test/third.jpg", B)
    c.ok()

    c = Case(
        g,
        "yolo_classes_txt_in_labels",
        "classes.txt lies among the label files and is not in alphabetical order",
        classes=["dog", "cat"],
    )
    c.write("labels/classes.txt", "dog\ncat\n")
    c.yolo("images/plain.jpg", A)
    c.yolo("images/other.jpg", B)
    c.ok()

    c = Case(
        g, "yolo_roboflow_parent_paths", "data.yaml says ../train/images though the splits lie beside it", "data.yaml"
    )
    c.write(
        "data.yaml",
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n\nnc: 2\nnames: ['cat', 'dog']\n",
    )
    for split, boxes in {"train": A, "valid": B, "test": C}.items():
        c.yolo(f"{split}/images/{split}_one.jpg", boxes)
    c.ok()

    base(
        "yolo_stale_root",
        "path: names a folder on another machine; the data lies beside data.yaml",
        "path: /content/datasets/pets-elsewhere\n" + yaml,
    ).ok()

    c = Case(g, "yolo_cvat_darknet", "obj.data, obj.names and a list whose data/ prefix is not on disk")
    c.write("obj.data", "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n")
    c.write("obj.names", "cat\ndog\n")
    c.write("train.txt", "data/obj_train_data/frame_0.jpg\ndata/obj_train_data/frame_1.jpg\n")
    c.yolo("obj_train_data/frame_0.jpg", A)
    c.yolo("obj_train_data/frame_1.jpg", B)
    c.ok()

    c = base(
        "yolo_backslash_lists",
        "Image lists use Windows separators",
        "train: train.txt\nval: val.txt\nnames: [cat, dog]\n",
    )
    c.write("train.txt", ".\\images\\train\\plain.jpg\n")
    c.write("val.txt", ".\\images\\val\\other.jpg\n")
    c.ok()

    c = base("yolo_uppercase_extensions", "Extensions .JPG, .PNG and .Jpeg")
    for name, boxes in {"camera.JPG": A, "frame.PNG": B, "scan.Jpeg": C}.items():
        c.yolo(f"images/train/{name}", boxes)
    c.ok()

    c = base("yolo_dots_in_stems", "File stems hold dots and differ only after the first one")
    c.yolo("images/train/clip.mp4.001.jpg", B)
    c.yolo("images/train/clip.mp4.002.jpg", C)
    c.ok()

    c = Case(
        g, "yolo_same_stem_two_splits", "Two different images share a name across splits", "data.yaml", key_by_path=True
    )
    c.write("data.yaml", yaml)
    c.yolo("images/train/0001.jpg", A)
    c.yolo("images/val/0001.jpg", B)
    c.ok()

    def single(name, about, boxes, text=None, stem="yard", warn=False, **options):
        c = base(name, about)
        c.yolo(f"images/train/{stem}.jpg", boxes, text, **options)
        c.ok(*([stem] if warn else []))

    single(
        "yolo_polygon_and_box",
        "A polygon row and a box row in one file",
        [A[0], ("dog", 32, 12, 56, 42)],
        rows(A[:1]) + "1 0.5 0.5 0.625 0.25 0.875 0.375 0.8125 0.875 0.5625 0.75\n",
    )
    single(
        "yolo_duplicate_row", "An exact duplicate row is dropped with a warning", A, rows(A + A[:1]), "twice", warn=True
    )
    single(
        "yolo_box_overhang",
        "Boxes reach a little past the edges and are clipped",
        [("cat", 0, 0, 20, 18), ("dog", 40, 24, 64, 48)],
        rows([("cat", -0.5, -1, 20, 18), ("dog", 40, 24, 65, 48.5)]),
    )
    single("yolo_utf8_bom", "A label file starts with a UTF-8 byte-order mark", A, "\ufeff" + rows(A))
    first, second = rows(A).splitlines()
    single(
        "yolo_loose_whitespace",
        "CRLF, tabs, blank lines and no final newline",
        A,
        first.replace(" ", "\t") + " \r\n\r\n  " + second.replace(" ", "  "),
    )
    single(
        "yolo_exif_rotated", "Phone photo stored sideways (EXIF 6), labelled as displayed", TALL, size=PORTRAIT, exif=6
    )
    single(
        "yolo_jpeg_trailing_bytes",
        "A whole JPEG with camera data after its end marker",
        B,
        tail=b"camera trailer" + bytes(32),
    )

    c = base("yolo_background_images", "One image has an empty label file and one has none")
    c.yolo("images/train/empty.jpg", [])
    c.image("images/train/unlabelled.jpg", [])
    c.ok()

    c = base("yolo_os_litter", "macOS and Windows leave their own files in the folders")
    for rel in [
        "images/train/._plain.jpg",
        "labels/train/._plain.txt",
        "labels/train/.DS_Store",
        "images/val/Thumbs.db",
    ]:
        c.write(rel, APPLE_DOUBLE)
    c.ok()

    c = base("yolo_colour_modes", "Grey, RGBA, palette and CMYK images")
    for name, mode in {"grey.jpg": "L", "alpha.png": "RGBA", "palette.png": "P", "print.jpg": "CMYK"}.items():
        c.yolo(f"images/train/{name}", B, mode=mode)
    c.ok()

    base(
        "yolo_names_look_boolean",
        "Unquoted class names on and off must stay text",
        "train: images/train\nval: images/val\nnames: [on, off]\n",
        classes=["on", "off"],
    ).ok()

    for name, about, stem, bad in [
        ("yolo_error_pixel_coords", "Line 12 holds pixels, not fractions", "pixels", "1 40 36 20 16"),
        ("yolo_error_class_out_of_range", "Line 12 uses class 5 with two names", "badclass", "5 0.5 0.75 0.25 0.25"),
        ("yolo_error_short_row", "Line 12 has four fields", "short", "1 0.5 0.75 0.25"),
    ]:
        c = base(name, about)
        c.yolo(f"images/train/{stem}.jpg", many(11), rows(many(11)) + bad + "\n")
        c.error(f"{stem}.txt", "12")


def coco_cases(g):
    c = Case(g, "coco_two_splits", "Clean annotations/instances_*2017.json with a folder per split")
    for split, files, first in [("train2017", {"0001.jpg": A, "0002.jpg": B}, 1), ("val2017", {"0009.jpg": C}, 9)]:
        c.write(f"annotations/instances_{split}.json", coco(files, first_id=first))
        for name, boxes in files.items():
            c.image(f"{split}/{name}", boxes)
    c.ok()

    files = {"images/plain.jpg": A, "images/yard.jpg": B}

    def single(name, about, data):
        c = Case(g, name, about, "pets.json")
        for rel, boxes in files.items():
            c.image(rel, boxes)
        c.write("pets.json", data)
        return c

    single(
        "coco_sparse_category_ids", "Category ids have gaps and are out of order", coco(files, {"dog": 90, "cat": 17})
    ).ok()
    single(
        "coco_ids_from_zero", "Image, annotation and category ids start at 0", coco(files, {"cat": 0, "dog": 1}, 0)
    ).ok()

    data = coco(files)
    for item in data["images"]:
        item["id"] = f"img-{item['id']}"
    for item in data["annotations"]:
        item.update(id=f"ann-{item['id']}", image_id=f"img-{item['image_id']}")
    single("coco_string_ids", "Image and annotation ids are strings", data).ok()

    data = coco(files)
    del data["info"], data["licenses"]
    for item in data["annotations"]:
        del item["area"], item["iscrowd"], item["segmentation"]
    single("coco_no_optional_fields", "No info, licenses, area, iscrowd or segmentation", data).ok()

    single(
        "coco_backslash_paths",
        "file_name uses Windows separators",
        coco({k.replace("/", "\\"): v for k, v in files.items()}),
    ).ok()

    data = coco(files)
    data["annotations"][2]["bbox"] = [40, 28, -30, -20]
    single("coco_negative_size", "A box dragged backwards has negative width and height; order it and warn", data).ok(
        "pets.json"
    )

    c = Case(
        g,
        "coco_roboflow_dummy_category",
        "Category 0 is an unused parent of the real classes",
        "train/_annotations.coco.json",
    )
    data = coco({"plain.jpg": A, "yard.jpg": B}, {"pets": 0, "cat": 1, "dog": 2})
    for item in data["categories"]:
        item["supercategory"] = "pets" if item["id"] else "none"
    c.write("train/_annotations.coco.json", data)
    c.image("train/plain.jpg", A)
    c.image("train/yard.jpg", B)
    c.ok()

    single("coco_error_truncated_json", "The JSON file stops part-way", json.dumps(coco(files), indent=1)[:600]).error(
        "pets.json"
    )
    data = coco(files)
    data["annotations"][2]["image_id"] = 777
    single("coco_error_unknown_image", "An annotation points at an image id that is not listed", data).error(
        "pets.json"
    )
    data = coco(files)
    data["annotations"][2]["category_id"] = 555
    single("coco_error_unknown_category", "An annotation points at a category id that is not listed", data).error(
        "pets.json"
    )


def main():
    out = Path(sys.argv[1])
    for old in out.glob("*/expected.json"):  # replace earlier cases, nothing else
        shutil.rmtree(old.parent)
    for build in (voc_cases, yolo_cases, coco_cases):
        build(out)
    print(len(list(out.glob("*/expected.json"))), "cases")


if __name__ == "__main__":
    main()
