"""Redraw the pictures in docs/images from photo.jpg, with weights that know the VOC classes.

python scripts/docs_pictures.py [WEIGHTS]
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from yolov1_cli.prediction import predict

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
MAX_BYTES = 300_000


def publish(source: Path, target: Path) -> None:
    """Save at the best quality that fits, with colour at full resolution for the thin lines."""
    with Image.open(source) as picture:
        for quality in range(90, 30, -5):
            picture.save(target, quality=quality, subsampling=0, optimize=True, progressive=True)
            if (size := target.stat().st_size) < MAX_BYTES:
                print(f"{target}: {size // 1000} KB at quality {quality}")
                return
    sys.exit(f"{target}: does not fit in {MAX_BYTES // 1000} KB")


def main(weights: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        summary = predict(IMAGES / "photo.jpg", weights, explain=True, out=folder, on_result=print)
        publish(summary.folder / "photo.jpg", IMAGES / "predictions.jpg")
        publish(summary.explanations[0], IMAGES / "explained.jpg")


if __name__ == "__main__":
    main(*sys.argv[1:])
