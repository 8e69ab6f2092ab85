"""The torch networks that read plots, apart from the encoders so that listing those does not import torch."""

LAYERS = ("convolution", "pooling", "projection", "output")
