"""A whole import. The files' forms and lengths are checked before torch is loaded."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import writing
from yolov1_cli.model.importing.arrays import backbone_layers, is_whole, read_header, read_layers
from yolov1_cli.model.importing.cfg import Cfg, read_cfg
from yolov1_cli.model.importing.names import default_names, read_names
from yolov1_cli.model.importing.sections import read_sections

_THRESHOLD = 0.2  # what Darknet draws


@dataclass(frozen=True, slots=True)
class Imported:
    file: Path
    bytes: int
    header: str  # the version of Darknet's format, or 2015
    parameters: int
    backbone: str  # paper, fast or darknet
    backbone_only: bool  # and then there are no classes, and no value below
    classes: list[str]
    width: int | None = None
    height: int | None = None
    grid: int | None = None
    boxes: int | None = None


def import_darknet(
    cfg: str | Path, weights: str | Path, out: str | Path, *, names: str | Path | None = None, force: bool = False
) -> Imported:
    """Write a YOLOv1 `.cfg` and `.weights` as the weights file `out`. A classifier gives a backbone to train on.

    `names` is a file with one class name a line.
    """
    source, target = Path(weights), Path(out)
    _check_target(target, [Path(path) for path in (cfg, weights, names) if path], force)
    described, header = _read_cfg(Path(cfg), source), read_header(source)
    detection = described.detection if is_whole(source, header, described) else None
    classes: list[str] = []
    if detection:
        classes = read_names(Path(names), detection.classes) if names else default_names(detection.classes)
    elif names:
        log.warning(f"{names}: is not used, since a backbone has no classes")

    from yolov1_cli.model.importing.conversion import backbone_config, build, detector_config
    from yolov1_cli.model.weights import save_weights

    count = len(described.layers) if detection else backbone_layers(described)
    config = detector_config(described) if detection else backbone_config(described, count)
    network = build(config, classes, read_layers(source, header, described, count))
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    save_weights(network, target, _THRESHOLD)

    parameters = sum(tensor.numel() for tensor in (network if detection else network.backbone).parameters())
    layout = (network.sizing.width, network.sizing.height, detection.side, detection.boxes) if detection else ()
    size = target.stat().st_size
    return Imported(target, size, header.version, parameters, str(config.backbone), not detection, classes, *layout)


def _check_target(target: Path, inputs: list[Path], force: bool) -> None:
    with writing(target):
        if target.is_dir() or target.suffix.lower() in (".onnx", ".weights", ".cfg"):
            raise YoloError(f"{target}: --out names the weights file to write. Give a name that ends in .safetensors.")
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise YoloError(f"{target}: is one of the input files, which are never changed. Choose another --out.")
        if target.exists() and not force:
            raise YoloError(f"{target}: exists. Choose another --out, or add --force to overwrite it.")


def _read_cfg(cfg: Path, weights: Path) -> Cfg:
    if _is_cfg(weights):
        remedy = (
            "Give the .weights file second" if _is_cfg(cfg) else "The arguments are swapped: give CFG, then WEIGHTS"
        )
        raise YoloError(f"{weights}: is a cfg, not weights. {remedy}.")
    return read_cfg(cfg)


def _is_cfg(path: Path) -> bool:
    with suppress(YoloError, OSError):
        return bool(read_sections(path))
    return False
