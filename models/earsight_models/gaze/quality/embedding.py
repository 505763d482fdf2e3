"""The trained CNN in plain numpy, so that agents and queries need no torch (Islam et al., Figure 2)."""

from dataclasses import dataclass

import numpy as np

from earsight_models.gaze.quality.tasks import EMBEDDING, Singles
from earsight_models.kernel import Bytes

POOL = 4
_BATCH = 8  # keeps a batch's activations in the processor's cache


@dataclass(frozen=True)
class Layer:
    """Weights in torch's order: outputs, inputs, then rows and columns for a convolution."""

    weight: Singles
    bias: Singles


@dataclass(frozen=True)
class Network:
    """The four convolutions of the base network, and the two layers that judge correctness."""

    base: tuple[Layer, ...]
    head: tuple[Layer, Layer]

    def embed(self, images: Bytes) -> Singles:
        """Stage three: f256 for each 64x64x3 image."""
        features = np.empty((len(images), EMBEDDING), dtype=np.float32)
        for low in range(0, len(images), _BATCH):
            maps = np.divide(255 - images[low : low + _BATCH], 255, dtype=np.float32)
            for depth, layer in enumerate(self.base):
                maps = _convolve(maps, layer)
                maps = np.maximum((_pool(maps) if depth % 2 else maps) + layer.bias, 0)
            features[low : low + _BATCH] = maps.transpose(0, 3, 1, 2).reshape(-1, EMBEDDING)
        return features

    def read(self, images: Bytes) -> Singles:
        """For each image, the log-odds of a correct answer and then f256."""
        hidden, output = self.head
        embedding = self.embed(images)
        logits = np.maximum(embedding @ hidden.weight.T + hidden.bias, 0) @ output.weight.T + output.bias
        return np.column_stack([logits[:, 1] - logits[:, 0], embedding])


def _convolve(maps: Singles, layer: Layer) -> Singles:
    count, side, _, channels = maps.shape
    padded = np.zeros((count, side + 2, side + 2, channels), dtype=np.float32)
    padded[:, 1:-1, 1:-1] = maps
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, channels), axis=(1, 2, 3))
    weight = layer.weight.transpose(2, 3, 1, 0).reshape(9 * channels, -1)
    return np.reshape(patches.reshape(-1, 9 * channels) @ weight, (count, side, side, -1))


def _pool(maps: Singles) -> Singles:
    count, side, _, channels = maps.shape
    rows = maps.reshape(count, side // POOL, POOL, side * channels).max(axis=2)
    pooled: Singles = rows.reshape(count, side // POOL, side // POOL, POOL, channels).max(axis=3)
    return pooled
