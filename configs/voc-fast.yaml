# voc.yaml on a smaller input: about twice as fast, and less accurate.
# To add VOC2012: --set data.train=2007/trainval+2012/trainval
data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval
  eval: 2007/test

model:
  backbone: vit_small_patch14_dinov2.lvd142m
  layers: [8, 11]
  input_size: 154
  grid: 22 # four cells a patch
  width: 128
  dropout: 0.1

train:
  epochs: 20
  batch: 16
  lr: 0.01
  freeze: all
