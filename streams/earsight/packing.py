"""MessagePack for Structs that hold NumPy arrays: the one encoding of batches, state and models. No pickle."""

import functools
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T")


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: memoryview


def pack(value: object, *, finite: bool = False) -> bytes:
    """Encode Structs, builtins and numeric arrays. With `finite`, a NaN or infinity in an array is a `ValueError`."""

    def encode(item: Any) -> object:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray) or item.dtype.kind not in "biuf":
            raise TypeError(f"cannot pack {type(item).__name__}")
        if finite and item.dtype.kind == "f" and not np.isfinite(item).all():
            raise ValueError("an array holds NaN or infinity")
        return _Array(item.dtype.str, item.shape, np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)

    return msgspec.msgpack.encode(value, enc_hook=encode)


def unpack(packed: bytes | bytearray | memoryview, kind: type[_T]) -> _T:
    """Decode as `kind`; raises `msgspec.DecodeError`. Arrays are writable copies, as compiled kernels expect."""
    value: _T = _decoder(kind).decode(packed)  # type: ignore[arg-type]
    return value


def narrowed(values: NDArray[np.int64]) -> NDArray[Any]:
    """The same numbers in 32 bits, if they fit."""
    fits = values.size and values.min() >= 0 and values.max() <= np.iinfo(np.uint32).max
    return values.astype(np.uint32) if fits else values


@functools.cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_decode_array)


def _decode_array(_: type, parts: Any) -> NDArray[Any]:
    dtype, shape, data = parts
    return np.frombuffer(data, dtype).reshape(shape).copy()
