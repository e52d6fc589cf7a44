#!/usr/bin/env bash
# Install, train a detector of generated shapes, score it, and draw its predictions.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh
.venv/bin/yolov1 train --config demo.yaml
.venv/bin/yolov1 eval
.venv/bin/yolov1 predict "datasets/shapes/images/val/000*.jpg"
