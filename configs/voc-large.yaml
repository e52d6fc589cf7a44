# voc.yaml with ViT-B on a larger input: about nine times the arithmetic, and a 9 GB feature cache for each view.
# To add VOC2012: --set data.train=2007/trainval+2012/trainval
data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval
  eval: 2007/test
  learn_difficult: true

model:
  backbone: vit_base_patch14_dinov2.lvd142m
  layers: [8, 11]
  input_size: 336
  grid: 48 # four cells a patch
  width: 192
  upsample: true
  dropout: 0.1

train:
  epochs: 20
  batch: 16
  lr: 0.01
  freeze: all
  views: 1
