"""The keys of a stream: their conversion to hashable objects, and the schema of each column.

A stream sorts and pickles its keys long after it accepts them. The schema shows at the update
whether that will succeed, while the chunk can still be rejected.
"""

import numbers
import pickle
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from .._kernel.records import Array
from .dates import convert_to_common_unit, convert_to_fixed_ticks, merge_zones
from .keys import check_lengths, make_sort_error, read_row_keys
from .types import Data

_DTYPE_KINDS = {"U": "text", "S": "bytes", "M": "dates", "m": "durations", "c": "complex numbers"}
_TYPE_KINDS = {"text": str, "bytes": bytes, "tuples": tuple, "numbers": numbers.Number | np.bool_}

type KeyPath = tuple[int, ...]  # The indices that lead to a part of a key; () is the key itself.


class KeySchema(NamedTuple):
    """What one column of keys has held. Missing keys do not affect it."""

    kinds: dict[KeyPath, str]
    samples: dict[KeyPath, Any]  # For objects, one that all later ones must be comparable with.
    dtype: np.dtype[Any] | None = None  # This represents every key exactly.
    extremes: tuple[Any, ...] = ()  # The first and last date must fit the unit of any others.
    name: str | None = None
    zone: str = ""
    categories: tuple[Any, ...] = ()  # If there are any, the keys sort in this order.

    @staticmethod
    def infer(keys: Array) -> KeySchema:
        kind = keys.dtype.kind
        if kind == "O":
            kinds, samples = _inspect_objects(keys.tolist(), ())
            return KeySchema(kinds, samples, dtype=keys.dtype if kinds else None)
        if not len(keys) or (kind in "fcMm" and np.isnan(keys).all()):
            return KeySchema({}, {})
        extremes = ()
        if kind in "Mm":
            keys = convert_to_fixed_ticks(np.array([np.fmin.reduce(keys), np.fmax.reduce(keys)]))
            extremes = tuple(keys)
        dtype = keys.dtype.newbyteorder("=")
        return KeySchema({(): _DTYPE_KINDS.get(kind, "numbers")}, {}, dtype, extremes)

    def merge_with(self, other: KeySchema) -> KeySchema:
        """Return the schema of both columns together, or raise if they are incompatible."""
        if None not in (self.name, other.name) and self.name != other.name:
            raise ValueError(
                f"A column of by was named {self.name!r}, and now is named {other.name!r}. Pass "
                "the same key columns in the same order, or pass arrays, which have no names."
            )
        for path in self.kinds.keys() & other.kinds.keys():
            if self.kinds[path] != other.kinds[path]:
                reason = f"by held {self.kinds[path]}, and now holds {other.kinds[path]}"
                raise make_sort_error(reason)
        for path in self.samples.keys() & other.samples.keys():
            _check_comparable([self.samples[path], other.samples[path]])
        dtype, extremes = _promote_dtypes(self.dtype, other.dtype), self.extremes or other.extremes
        if self.extremes and other.extremes:
            pairs = convert_to_common_unit(
                [np.array(self.extremes), np.array(other.extremes)], "by"
            )
            dtype, extremes = pairs[0].dtype, tuple(np.sort(np.concatenate(pairs))[::3])
        return KeySchema(
            kinds=self.kinds | other.kinds,
            samples=other.samples | self.samples,
            dtype=dtype,
            extremes=extremes,
            name=other.name if self.name is None else self.name,
            zone=merge_zones(self.zone, other.zone),
            categories=_merge_categories(self.categories, other.categories),
        )

    def to_array(self, keys: Sequence[Any]) -> Array:
        """Undo `to_hashables`."""
        dtype = np.dtype(object) if self.dtype is None else self.dtype
        if dtype.kind in "fcMm" or (dtype.kind != "O" and None not in keys):
            return np.array(keys, dtype)
        return np.fromiter(keys, object, len(keys))

    def rank_categories(self, keys: Sequence[Any]) -> Array:
        """Return the index of each key's category. Other keys follow all categories."""
        ranks = {category: rank for rank, category in enumerate(self.categories)}
        return np.array([ranks.get(key, len(ranks)) for key in keys], np.int64)

    def get_scalar_type(self) -> type | None:
        """Return str or int, if any such key of under 64 bits leaves the schema as it is."""
        if self.kinds == {(): "text"} and self.dtype == object:
            return str
        return int if self.kinds == {(): "numbers"} and self.dtype in (np.int64, object) else None


def to_hashables(keys: Array) -> list[Any]:
    """Convert keys to objects that are equal if their groups are. A missing key becomes None."""
    kind = keys.dtype.kind
    objects: list[Any] = list(convert_to_fixed_ticks(keys)) if kind in "Mm" else keys.tolist()
    for index in np.flatnonzero(np.isnan(keys)) if kind in "fcMm" else ():
        objects[index] = None
    return objects


def read_key_columns(
    columns: Sequence[Data], names: Sequence[Any] | None = None
) -> tuple[tuple[Array, ...], tuple[KeySchema, ...]]:
    """Return the key of each row in each column, and the schema of each column.

    `names` are those of the table that the columns are from. A Series has a name of its own.
    """
    arrays, schemas = [], []
    for index, column in enumerate(columns):
        row_keys, distinct_keys, zone = read_row_keys(column)
        name = names[index] if names else getattr(column, "name", None)
        schema = KeySchema.infer(distinct_keys)._replace(
            name=None if name is None else str(name) or None,
            zone=zone,
            categories=_read_categories(column),
        )
        arrays.append(row_keys)
        schemas.append(schema)
    check_lengths([len(keys) for keys in arrays])
    return tuple(arrays), tuple(schemas)


def _read_categories(column: Data) -> tuple[Any, ...]:
    """Return the ordered categories of pandas, polars' Enum or Arrow's dictionary."""
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        array: Any = getattr(column, "array", column)
        column = array.__arrow_array__()
    if getattr(getattr(column, "type", None), "ordered", False):
        sources = [chunk.dictionary for chunk in getattr(column, "chunks", [column])]
    elif getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        sources = [dtype.categories]  # type: ignore[union-attr]
    else:
        return ()
    keys = (key for source in sources for key in to_hashables(read_row_keys(source)[0]))
    return tuple(key for key in dict.fromkeys(keys) if key is not None)


def _merge_categories(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    if not (left and right) or left == right:
        return left or right
    shared = set(left) & set(right)
    if [key for key in left if key in shared] != [key for key in right if key in shared]:
        raise ValueError(
            "The ordered categories of by differ in their order from those of earlier chunks. "
            "Give every chunk the same categories."
        )
    return right if len(shared) == len(left) else tuple(dict.fromkeys(left + right))


def _promote_dtypes(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    is_exact = left.kind == right.kind and left.kind not in "Mm"
    return np.promote_types(left, right) if is_exact else np.dtype(object)


def _check_comparable(keys: Sequence[Any]) -> None:
    try:
        min(keys[0], *keys)  # A single key is compared with itself.
    except (TypeError, ValueError) as error:
        raise make_sort_error(error) from None


def _get_kind(key_type: type) -> str:
    kinds = (kind for kind, base in _TYPE_KINDS.items() if issubclass(key_type, base))
    return next(kinds, key_type.__name__)


def _inspect_objects(
    keys: Sequence[Any], path: KeyPath
) -> tuple[dict[KeyPath, str], dict[KeyPath, Any]]:
    """Return the `kinds` and the `samples` of a KeySchema."""
    types = set(map(type, keys)) - {type(None)}
    kind_names = set(map(_get_kind, types))
    if len(kind_names) > 1:
        raise make_sort_error(f"by holds {' and '.join(sorted(kind_names))}")
    if types <= {str, bytes}:
        return ({path: kind_names.pop()} if types else {}), {}
    kind, valid_keys = kind_names.pop(), [key for key in keys if key is not None]
    if kind == "tuples":
        kinds: dict[KeyPath, str] = {path: kind}
        samples: dict[KeyPath, Any] = {}
        for index in range(max(map(len, valid_keys))):
            parts = [key[index] for key in valid_keys if len(key) > index]
            part_kinds, part_samples = _inspect_objects(parts, (*path, index))
            kinds |= part_kinds
            samples |= part_samples
        return kinds, samples
    _check_comparable(valid_keys)
    try:
        pickle.dumps(valid_keys)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"The keys in by cannot be pickled ({error}). Pass text instead.") from None
    is_zoned = isinstance(valid_keys[0], datetime) and valid_keys[0].tzinfo is not None
    return {path: f"{kind} with a time zone" if is_zoned else kind}, {path: valid_keys[0]}
