#!/usr/bin/env bash
# Show that one of the paper's networks can learn: fit the first four images of a VOC tree, then score those four.
# Usage: scripts/overfit.sh paper.yaml|fast.yaml path/to/VOC2007 [more options for train]
set -euo pipefail
recipe=$1 voc=$2
shift 2
scratch=$(mktemp -d)
data=$scratch/data
trap 'rm -r "$scratch"' EXIT
mkdir -p "$data/Annotations" "$data/JPEGImages"
for list in "$voc"/ImageSets/Main/*_trainval.txt; do
  basename "$list" _trainval.txt
done >"$data/classes.txt"
for id in $(head -4 "$voc/ImageSets/Main/trainval.txt"); do
  cp "$voc/Annotations/$id.xml" "$data/Annotations"
  cp "$voc/JPEGImages/$id.jpg" "$data/JPEGImages"
done
# No augmentation or dropout, and a rate that suits random weights and a batch of four.
yolov1 train --config "$recipe" --data "$data" --epochs 60 --out "$scratch/run" \
  --set data.train=train --set data.eval=train --set model.dropout=0 --set data.val=none \
  --set augment.scale=0 --set augment.shift=0 --set augment.flip=0 --set augment.saturation=1 --set augment.exposure=1 \
  --set train.batch=4 --set train.lr=0.001 --set train.clip=20 --set train.warmup=0.1 --set train.schedule=linear "$@"
yolov1 eval --weights "$scratch/run"
