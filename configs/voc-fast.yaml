# voc.yaml on a smaller input, with one view: about twice as fast, at about the paper's accuracy.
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
  input_size: 154
  grid: 22 # four cells a patch
  width: 128
  upsample: true
  dropout: 0.1

loss:
  neighbours: 8 # as in voc.yaml

train:
  epochs: 10
  batch: 16
  lr: 0.01
  freeze: all
  views: 1
  threshold: 0.34 # the best F1 on a hold-out
