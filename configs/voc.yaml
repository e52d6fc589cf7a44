data:
  path: datasets/VOCdevkit
  provide: voc
  train: 2007/trainval
  eval: 2007/test
