# The most accurate recipe: frozen DINOv2 ViT-B features at 336 px, in a 9 GB cache. Each further view takes as much again.
# On an x86 CPU without bfloat16, add --precision int8.
# To add VOC2012: --set data.train=2007/trainval+2012/trainval
data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval
  eval: 2007/test
  learn_difficult: true

model:
  backbone: vit_base_patch14_dinov2.lvd142m
  layers: [7, 11]
  input_size: 336
  grid: 48 # four cells a patch
  width: 128
  hourglass: 2
  depth: 1
  upsample: true
  dropout: 0.25

loss:
  classes: squared
  box_weight: 3
  class_weight: 1

train:
  epochs: 12
  batch: 8
  lr: 0.007
  weight_decay: 0.1
  freeze: all
  views: 1
  threshold: 0.38 # the best F1 on a hold-out
