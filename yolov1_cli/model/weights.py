"""Weights files: tensors, and one JSON document that says how to build and feed the network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.overrides import TorchFunctionMode

from yolov1_cli.config import ModelConfig
from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import atomic_file
from yolov1_cli.model.card import FORMAT, KEY, Card, parse_card
from yolov1_cli.model.darknet import DarknetBackbone
from yolov1_cli.model.network import Network
from yolov1_cli.model.packing import packed, unpacked

_POSITIONS = "backbone.body.pos_embed"


def save_weights(network: Network, path: Path, threshold: float, small: bool = False) -> None:
    """A network with no classes is saved as its backbone alone. `small` rounds its large tensors to 8 bits."""
    card = Card(
        format=FORMAT,
        model=network.config,
        classes=network.classes,
        mean=tuple(network.mean.tolist()),
        std=tuple(network.std.tolist()),
        threshold=threshold,
    )
    state = network.state_dict() if network.classes else network.backbone.state_dict(prefix="backbone.")
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    with atomic_file(path) as scratch:
        scratch.write_bytes(save(packed(tensors) if small else tensors, {KEY: card.model_dump_json()}))


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "pt")
    except (SafetensorError, OSError) as error:
        if path.suffix.lower() in (".weights", ".backup", ".cfg"):
            raise YoloError(
                f"{path}: is Darknet's. Convert it first: `yolov1 import-darknet CFG WEIGHTS --out FILE`."
            ) from error
        raise YoloError(
            f"{path}: is cut off, or is not a safetensors file ({error}). "
            "Copy it again, or give a file that `yolov1 train` wrote."
        ) from error


def read_card(path: Path) -> Card:
    return parse_card(_open(path).metadata() or {}, path, "train")


def _read_tensors(path: Path) -> dict[str, torch.Tensor]:
    """Copies, since the file may be overwritten. NumPy makes them: it asks for huge pages, which fill far sooner."""
    file = _open(path)
    mapped = unpacked({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118 (not a dict)
    widened = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in mapped.items()}
    return {name: torch.from_numpy(tensor.numpy().copy()) for name, tensor in widened.items()}


class _Uninitialised(TorchFunctionMode):
    """Skips in-place writes to parameters. Unlike the meta device, it still fills the buffers that no file holds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        writes = func.__name__.endswith("_") and not func.__name__.endswith(("__", "grad_"))
        return target if writes and isinstance(target, torch.nn.Parameter) else func(*args, **kwargs)


def blank_network(config: ModelConfig, classes: Sequence[str]) -> Network:
    """A network whose parameters are yet to be filled in."""
    with torch.random.fork_rng(devices=[]), _Uninitialised():  # leaves the caller's random stream alone
        return Network(config, classes)


def load_weights(path: Path) -> tuple[Network, Card]:
    """The network of a weights file, on the CPU and in evaluation mode. Needs no network connection."""
    card = read_card(path)
    if not card.classes:
        raise YoloError(
            f"{path}: holds only a backbone, which detects nothing. Train on it: `yolov1 train --weights {path}`."
        )
    return _load(path, card), card


def _load(path: Path, card: Card) -> Network:
    network, tensors = blank_network(card.model, card.classes), _read_tensors(path)
    network.mean, network.std = torch.tensor(card.mean), torch.tensor(card.std)
    if not card.classes:
        del network.neck, network.head
    try:
        network.load_state_dict(tensors, assign=True)
    except RuntimeError as error:
        raise YoloError(f"{path}: its tensors do not fit the network that it describes. Copy it again.") from error
    return network.eval()


def transfer_weights(path: Path, network: Network) -> None:
    """Start `network` from a weights file. Classes are matched by name; layers of another shape stay as they are."""
    source = _load(path, read_card(path))
    if source.config.backbone != network.config.backbone:
        raise YoloError(
            f"{path}: its backbone is {source.config.backbone}, but model.backbone is {network.config.backbone}. "
            "Leave that setting out to fine-tune this file."
        )
    theirs, backbone = source.state_dict(), network.backbone
    has_tokens = _POSITIONS in theirs and theirs[_POSITIONS].ndim == 3
    if has_tokens and not isinstance(backbone, DarknetBackbone) and backbone.is_transformer:
        theirs[_POSITIONS] = backbone.resized_positions(theirs[_POSITIONS])
    ours = network.state_dict() if source.classes else network.backbone.state_dict(prefix="backbone.")
    shared = [name for name in network.classes if name in source.classes]
    old, new = (net.grid.channels_for([net.classes.index(name) for name in shared]) for net in (source, network))
    fresh = set()
    for name, tensor in ours.items():
        found, rows = theirs.get(name), None
        if found is not None and name.startswith("head.out."):  # a run of channels for each cell that it predicts
            tensor, rows = tensor.unflatten(0, (-1, network.grid.channels)), new
            found = found.unflatten(0, (-1, source.grid.channels))[:, old]
        if found is None or found.shape != (tensor if rows is None else tensor[:, rows]).shape:
            fresh.add(".".join(name.split(".")[: 3 if name.startswith("backbone") else 2]))
        elif rows is None:
            tensor.copy_(found)
        else:
            tensor[:, rows] = found
    network.mean, network.std = source.mean, source.std
    knows = f"knows {len(shared)} of the {len(network.classes)} classes" if source.classes else "holds only a backbone"
    log.info(f"Fine-tuning {path}, which {knows}")
    if fresh:
        log.warning(f"{path}: the settings change the shape of {', '.join(sorted(fresh))}, which start afresh")
