# The paper's last four convs, linear head and loss on a pretrained ResNet, as the paper did with VGG-16.
data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval+2012/trainval
  eval: 2007/test

model:
  backbone: resnet50.a1_in1k
  layers: [4]
  batch_norm: true
  neck: paper
  head: linear
  hidden: 4096
  dropout: 0.5
  input_size: 448
  grid: 7
  boxes: 2
  outputs: raw

loss:
  box: squared
  confidence: squared
  classes: squared
  box_weight: 5
  object_weight: 1
  no_object_weight: 0.5
  class_weight: 1
  neighbours: 0
  per: image

augment:
  scale: 0.2
  shift: 0.2
  saturation: 1.5
  exposure: 1.5
  flip: 0.5 # not in the paper's text, but its code does it
  min_visible: 0

train:
  epochs: 135
  batch: 64
  optimizer: sgd
  lr: 0.001 # the paper's 0.01 is reported to be too high for this network
  backbone_lr: 1
  momentum: 0.9
  weight_decay: 0.0005
  warmup: 0.017
  schedule: steps
  clip: 35
  freeze: 0
