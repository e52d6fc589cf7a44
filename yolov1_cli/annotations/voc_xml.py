"""Reading one PASCAL VOC XML file."""

from typing import Any

from lxml import etree

from yolov1_cli.annotations.draft import Content, Row, declared_size, flag, object_details, sort_attributes
from yolov1_cli.annotations.folders import File
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_bytes

MAX_XML_BYTES = 2**24
_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, remove_blank_text=True
)


def is_voc(file: File) -> bool:
    """Whether an XML file is well formed and a VOC annotation."""
    try:
        _parse(file)
    except YoloError:
        return False
    return True


def read_xml(file: File) -> Content:
    """The size, file name and objects."""
    rows: list[Row] = []
    extras: list[str] = []
    size, filename = None, ""
    elements = list(_parse(file))
    for element in elements:
        tag = str(element.tag).lower()
        try:
            if tag == "object":
                _read_object(element, rows, extras)
            elif tag == "size":
                sides = {child.tag: child.text for child in element}
                size = declared_size(sides.get("width"), sides.get("height"))
            elif tag == "filename":
                filename = (element.text or "").strip().replace("\\", "/").rpartition("/")[2]
            elif tag == "bndbox":
                raise ValueError("this <bndbox> lies outside any <object>")
            elif tag not in ("source", "owner") and len(element):  # some tools wrap the objects in <objects>
                elements.extend(element)
        except ValueError as error:
            raise YoloError(f"{file}, line {element.sourceline}: {error}. Correct or remove it.") from error
    return Content(rows, extras, size, filename)


def _parse(file: File) -> Any:
    try:
        root = etree.fromstring(read_bytes(str(file), MAX_XML_BYTES), _PARSER)
    except etree.XMLSyntaxError as error:
        raise YoloError(f"{file}: is not well-formed XML: {error.msg}. Correct it, or export it again.") from error
    if (doctype := root.getroottree().docinfo.internalDTD) is not None and doctype.entities():
        raise YoloError(f"{file}: declares XML entities, which are never expanded. Write their text out.")
    if root.tag != "annotation":
        for element in root.iter("{*}*"):
            element.tag = etree.QName(element).localname.lower()
    if root.tag != "annotation":
        raise YoloError(f"{file}: starts with <{root.tag}>, not <annotation>. Export the labels as PASCAL VOC.")
    return root


def _read_object(element: Any, rows: list[Row], extras: list[str]) -> None:
    fields: dict[str, Any] = {}
    boxes = []
    for child in element:
        tag = str(child.tag).lower()
        if tag == "bndbox":
            boxes.append(_corners({corner.tag: corner.text for corner in child}))
        elif tag == "attributes":  # CVAT's
            flags, others = sort_attributes({item.findtext("name"): item.findtext("value") for item in child})
            fields |= flags
            extras += others
        elif tag in ("part", "polygon"):
            extras.append("parts of objects" if tag == "part" else "polygons")
        elif tag == "object":
            raise ValueError("this <object> holds another")
        else:
            fields[tag] = child.text
    get = fields.get
    if not (name := (get("name") or "").strip()) or not boxes:
        raise ValueError(f"the object has no <{'bndbox' if name else 'name'}>")
    difficult, details = flag(get("difficult")), object_details(get("pose"), get("truncated"), get("occluded"))
    for box in boxes:
        rows.append(Row(name, box, difficult, False, details))


def _corners(box: dict[str, Any]) -> tuple[float, float, float, float]:
    try:
        return float(box["xmin"]), float(box["ymin"]), float(box["xmax"]), float(box["ymax"])
    except (KeyError, TypeError, ValueError):
        written = ", ".join(f"{key}={box.get(key)!r:.20}" for key in ("xmin", "ymin", "xmax", "ymax"))
        raise ValueError(f"<bndbox> needs four numbers such as 12 or 12.5, but has {written}") from None
