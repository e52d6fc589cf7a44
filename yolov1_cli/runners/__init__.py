"""The two ways to run a trained network: PyTorch and onnxruntime.

A runner maps (N, H, W, 3) uint8 RGB at the input size to float32 arrays: (N, K, 4) unclipped corners, as shares of the
image, and (N, K, C) scores. K is S*S*B. PyTorch also takes float32 pixels, from 0 to 255.
"""
