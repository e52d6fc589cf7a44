#!/usr/bin/env python3
"""Make a finished run of voc.yaml the model that ships in the package: scripts/bundle.py RUN"""

import json
import sys
from pathlib import Path

from yolov1_cli import runs
from yolov1_cli.config import load_config
from yolov1_cli.model.weights import load_weights, save_weights

MAX_BYTES = 30_000_000


def main(run: Path) -> None:
    folder = runs.BUNDLED.parent
    folder.mkdir(exist_ok=True)
    network, card = load_weights(run / runs.BEST)
    save_weights(network, runs.BUNDLED, card.threshold, small=True)
    # The run's own paths would mean nothing elsewhere.
    portable = {"data.path": load_config("voc.yaml").data.path, "train.cache_dir": None}
    (folder / runs.CONFIG).write_text(load_config(run / runs.CONFIG, portable).to_yaml())
    (folder / runs.IMAGES).write_text(json.dumps(runs.read_images(run)._asdict()))
    if (size := runs.BUNDLED.stat().st_size) > MAX_BYTES:
        sys.exit(f"{runs.BUNDLED}: {size:,} bytes is past the limit of {MAX_BYTES:,}")
    print(f"{runs.BUNDLED}: {size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
