# What we recommend on PASCAL VOC, and the bundled model: a conv head on frozen DINOv2 ViT-S features.
# To add VOC2012: --set data.train=2007/trainval+2012/trainval
data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval
  eval: 2007/test
  learn_difficult: true

model:
  backbone: vit_small_patch14_dinov2.lvd142m
  layers: [8, 11]
  input_size: 224
  grid: 32 # four cells a patch
  width: 128
  upsample: true
  dropout: 0.1

loss:
  neighbours: 8 # as the bundled model was trained; `all` learns sooner

augment:
  scale: 0.35
  shift: 0.15

train:
  epochs: 21
  batch: 16
  lr: 0.01
  freeze: all
  views: 3 # a 6 GB feature cache
  threshold: 0.33 # the best F1 on a hold-out
