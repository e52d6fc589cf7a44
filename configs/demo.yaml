# Generated shapes and a small network trained from scratch: no download, about a minute.
data:
  path: datasets/shapes
  provide: shapes

model:
  backbone: resnet10t
  pretrained: false
  layers: [2, 3]
  input_size: 64
  grid: 8
  width: 64
  depth: 1

augment:
  scale: 0.1

train:
  epochs: 6
  batch: 16
  lr: 0.004
  val_every: 2
