"""Sparse matrices of listeners by artists, taken as lists of pairs."""

import numpy as np
from scipy.sparse import csr_array

from earsight_models.kernel import Bools, Ints


def listeners_of(matrix: csr_array) -> Ints:
    """The row of each stored pair."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The same pairs with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def only(matrix: csr_array, kept: Bools) -> csr_array:
    """The pairs marked in `kept`, in a matrix of the same shape."""
    positions = np.flatnonzero(kept)
    starts = np.searchsorted(positions, matrix.indptr).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[positions], matrix.indices[positions], starts), shape=matrix.shape)


def deal(matrix: csr_array, folds: int, seed: int) -> np.ndarray:
    """A random fold for each pair. The folds' sizes differ by at most one."""
    dealt = np.resize(np.arange(folds, dtype=np.int8), matrix.nnz)
    np.random.default_rng(seed).shuffle(dealt)
    return dealt


def row(matrix: csr_array, listener: int, keys: Ints) -> tuple[Ints, Ints]:
    """The keys of one listener's artists, and their values."""
    pairs = slice(matrix.indptr[listener], matrix.indptr[listener + 1])
    return keys[matrix.indices[pairs]], matrix.data[pairs]
