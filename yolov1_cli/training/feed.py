"""Turns loaded arrays into a network's input on its device, filling the feature cache on first sight of an image."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from yolov1_cli.data.examples import Inputs, Source
from yolov1_cli.data.features import FeatureCache
from yolov1_cli.devices import Runtime
from yolov1_cli.model.network import Network

_FLOAT16_MAX = 65504


def feature_cache(root: Path, network: Network, runtime: Runtime) -> FeatureCache:
    """The cache under `root` for this very backbone: its weights, its input and the precision that it runs in."""
    model = network.config
    settings = model.backbone, model.layers, model.input_size, model.resize, network.mean.tolist(), network.std.tolist()
    digest = hashlib.sha256(repr((settings, runtime.precision)).encode())
    for tensor in network.backbone.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return FeatureCache(root / digest.hexdigest()[:16], network.backbone.shapes)


def feed(
    inputs: Inputs, source: Source, network: Network, runtime: Runtime, mirrored: np.ndarray | None = None
) -> Tensor | list[Tensor]:
    """Normalised images or, if `source` has a cache, the backbone's maps, of which the `mirrored` ones are flipped."""
    values = torch.as_tensor(inputs.values).to(runtime.device, non_blocking=True)
    if source.cache is None:
        return network.normalise(values)
    if values.dtype == torch.uint8:
        with torch.no_grad(), runtime.autocast():
            maps = network.backbone(network.normalise(values))
        fresh = torch.cat([map_.permute(0, 2, 3, 1).flatten(1) for map_ in maps], dim=1).float()
        rows = fresh.clamp(-_FLOAT16_MAX, _FLOAT16_MAX).half().cpu().numpy()
        for row, index, view in zip(rows, inputs.indices, inputs.views):
            if index not in inputs.faults:
                row[:] = source.cache.keep(source.samples[index].path, row, view)
        values = torch.from_numpy(rows).to(runtime.device)
    shapes = source.cache.shapes
    parts = values.split([channels * side * side for channels, side in shapes], dim=1)
    maps = [part.unflatten(1, (side, side, channels)) for part, (channels, side) in zip(parts, shapes)]
    for position in np.flatnonzero(mirrored) if mirrored is not None else ():
        for map_ in maps:
            map_[position] = map_[position].flip(1)
    return [map_.float().permute(0, 3, 1, 2) for map_ in maps]
