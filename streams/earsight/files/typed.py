"""Tables from the formats whose cells have types: Parquet, and flat JSON records."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from earsight.files.columns import Columns
from earsight.files.documents import Records
from earsight.files.sources import MEND, Source

PARQUET_ROWS = 1 << 17


def parquet_header(source: Source) -> list[str]:
    with _parquet(source) as file:
        return list(file.schema_arrow.names)


def parquet_rows(headings: Mapping[str, str], source: Source) -> Iterator[pa.Table]:
    with _parquet(source) as file:
        for batch in file.iter_batches(PARQUET_ROWS, columns=list(headings.values()), use_threads=False):
            batch.validate(full=True)
            yield pa.table({role: _flat(batch[heading]) for role, heading in headings.items()})


def json_rows(records: Records, columns: Columns, source: Source) -> Iterator[pa.Table]:
    """Every role gets a column, since a key may first appear anywhere in the file."""
    optional = Columns(columns.headings, needs=())
    for batch in records.batches(source):
        keys = list(dict.fromkeys(chain.from_iterable(batch)))
        found = {role: keys[position] for role, position in (optional.match(keys) or {}).items()}
        absent = dict.fromkeys(columns.headings, pa.nulls(len(batch), pa.string()))
        cells = {role: _texts([record.get(name) for record in batch]) for role, name in found.items()}
        yield pa.table(absent | cells)


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        yield pyarrow.parquet.ParquetFile(source.random_access(), buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise source.error(f"the Parquet file is truncated or damaged ({error}). {MEND}") from None


def _flat(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return _texts(column.to_pylist())
    keeps_type = pa.types.is_int64(column.type) or pa.types.is_floating(column.type)
    return column if keeps_type or pa.types.is_timestamp(column.type) else column.cast(pa.string())


def _texts(values: list[Any]) -> pa.Array:
    """Each value as it would stand in a CSV cell."""
    with suppress(pa.ArrowException, UnicodeError):
        return pa.array(values, pa.string())
    cells = [
        value.encode(errors="replace") if isinstance(value, str) else msgspec.json.encode(value) for value in values
    ]
    return pa.array(cells, pa.string(), mask=pa.array([value is None for value in values]))
