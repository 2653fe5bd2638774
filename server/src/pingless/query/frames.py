"""Makes data frames whose columns have the same types from every engine, with or without rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pingless.query.dimensions import DIMENSIONS
from pingless.query.engines import Engine
from pingless.record.columns import CHOICES, Columns, arrow_schema, type_of


def typed(by: Iterable[str]) -> dict[str, str]:
    return {name: type_of(name) for name in by}


def queried(engine: Engine, query: str, columns: Columns) -> pd.DataFrame:
    return from_batches(engine.stream(query, columns), columns)


def from_batches(batches: Iterable[pa.RecordBatch], columns: Columns) -> pd.DataFrame:
    """Text becomes categorical as it arrives, so a repeated name is held once."""
    tables = [_encoded(pa.Table.from_batches([batch])) for batch in batches]
    return _frame(pa.concat_tables(tables or [_encoded(arrow_schema(columns).empty_table())]))


def from_rows(rows: Sequence[Sequence[Any]], columns: Columns) -> pd.DataFrame:
    table = pa.table([[row[i] for row in rows] for i in range(len(columns))], schema=arrow_schema(columns))
    return _frame(_encoded(table))


def _encoded(table: pa.Table) -> pa.Table:
    columns = [column.dictionary_encode() if column.type == pa.string() else column for column in table.columns]
    return pa.table(columns, names=table.column_names)


def _frame(table: pa.Table) -> pd.DataFrame:
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int32(): pd.Int64Dtype(), pa.int64(): pd.Int64Dtype()}
    columns = {}
    for name in table.column_names:
        column = table[name].to_pandas(date_as_object=False, types_mapper=nullable.get if name in DIMENSIONS else None)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.set_categories(_in_order(name, column.cat.categories))
        columns[name] = column
    return pd.DataFrame(columns, copy=False)


def _in_order(name: str, values: Iterable[str]) -> "pd.Index[str]":
    natural = {value: f"{place}" for place, value in enumerate(CHOICES.get(name, ()))}
    return pd.Index(sorted(values, key=lambda value: natural.get(value, value)), dtype="str")


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Joins frames one below the other, with their dimensions still categorical."""
    shared = {
        name: pd.CategoricalDtype(_in_order(name, {value for frame in frames for value in frame[name].cat.categories}))
        for name in frames[0].columns
        if name in DIMENSIONS and type_of(name) == "string"
    }
    return pd.concat([frame.astype(shared) for frame in frames], ignore_index=True)


def numbered(frame: pd.DataFrame, by: Sequence[str]) -> NDArray[np.int64]:
    """Each row's group, counted in the groups' natural order."""
    if not by or frame.empty:
        return np.zeros(len(frame), np.int64)
    return frame.groupby(list(by), observed=True, dropna=False).ngroup().to_numpy().astype(np.int64)


def keyed(frame: pd.DataFrame, by: Sequence[str]) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """The groups' keys, and each row's place among them."""
    numbers = numbered(frame, by)
    row = np.empty(numbers.max(initial=-1) + 1, np.intp)
    row[numbers] = np.arange(len(numbers))
    return frame[list(by)].iloc[row].reset_index(drop=True), numbers


def split(frame: pd.DataFrame, by: Sequence[str]) -> tuple[pd.DataFrame, list[NDArray[np.intp]]]:
    """The groups' keys, and the places of each group's rows."""
    keys, numbers = keyed(frame, by)
    order = np.argsort(numbers, kind="stable")
    return keys, np.split(order, np.flatnonzero(np.diff(numbers[order], prepend=-1)))[1:]
