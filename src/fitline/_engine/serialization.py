"""The stored formats of the accumulators, which docs/formats.md describes.

Each is a version, a JSON header, a body of bytes and a CRC-32 of those two. Format 4 is written,
and formats 1 to 3 are migrated as they are read.
"""

import io
import json
import pickle
import zlib
from fractions import Fraction
from typing import Any

import numpy as np

from .._input.dates import CalendarDuration
from .._input.key_schema import KeySchema
from .._kernel import kernel
from .._kernel.records import Array
from .._result.serialization import decode_labels, encode_labels
from .keyed import HEADER_TIME, HEADER_X, GroupMoments, create_slots
from .stream import Stream, check_stream_options
from .stream_schema import ChunkLayout, Clock, StreamSchema
from .totals import MomentMetadata, MomentState

FORMAT_VERSION = 4
_OPTIONS = "through_origin", "x_unit", "alternative", "nan_policy"
_FORMAT_2_SCALES = "weighted", "kind", "tick", "calendar", "units"

type Header = dict[str, Any]


def _compute_checksum(text: str, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(text.encode(errors="replace")))


def _make_corrupt_state_error() -> ValueError:
    return ValueError("This saved accumulator is damaged. Restore it from a copy, or fit again.")


def serialize_stream(stream: Stream) -> tuple[int, str, bytes, int]:
    schema, (keys, totals, headers) = stream.read_sorted()
    options, layout = stream.options, schema.layout
    arrays = {f"key {index}": column for index, column in enumerate(keys)}
    for index, column in enumerate(schema.keys):
        if categories := column.categories:
            arrays[f"categories {index}"] = np.fromiter(categories, object, len(categories))
    arrays |= {"states": totals.states, "headers": headers}
    header = {name: getattr(options, name) for name in _OPTIONS}
    header |= schema.metadata._asdict() | layout._asdict()
    header |= {
        "halflife": (
            str(options.halflife) if isinstance(options.halflife, Fraction) else options.halflife
        ),
        "shape": schema.shape,
        "along": None if layout.along is None else str(layout.along),
        "labels": encode_labels(layout.labels),
        "clock": schema.clock and schema.clock._asdict(),
        "keys": [{"name": column.name, "zone": column.zone} for column in schema.keys],
        "arrays": {name: "list" if a.dtype == object else "npy" for name, a in arrays.items()},
    }
    buffer = io.BytesIO()
    for array in arrays.values():
        if array.dtype == object:
            pickle.dump(array.tolist(), buffer, protocol=4)
        else:
            np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    text, body = json.dumps(header), buffer.getvalue()
    return FORMAT_VERSION, text, body, _compute_checksum(text, body)


def _read_array(buffer: io.BytesIO, encoding: str) -> Array:
    if encoding == "list":
        return np.fromiter(pickle.load(buffer), object)
    array: Array = np.load(buffer, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _migrate_to_3(version: int, items: list[Any], body: bytes) -> tuple[Header, dict[str, Array]]:
    """Convert format 1 or 2, whose header is a list and whose body is the states."""
    doubles = np.frombuffer(body, "<f8").astype(np.float64)
    names = *_OPTIONS, "shape", *_FORMAT_2_SCALES, "chunks"
    header: Header = dict(zip(names, items, strict=False)) | {"halflife": None}
    if version == 1:
        has_points = doubles[:: kernel.STATE_SIZE].any()
        header |= {
            "x_unit": header["x_unit"] and [0, header["x_unit"]],
            "calendar": "",
            "units": ["" if has_points else None] * 3,
            "chunks": [None, False, None, None, None],
        }
    header |= dict(zip(ChunkLayout._fields, header["chunks"], strict=True))
    shape = header["shape"]
    states = doubles if shape is None else doubles.reshape(*shape, kernel.STATE_SIZE)
    return header, {"states": states}


def _migrate_to_4(header: Header, arrays: dict[str, Array]) -> None:
    """Convert format 3, which has an array for each part of the slots' headers."""
    decays = header["halflife"] is not None
    if "clock" not in header:  # A plain Accumulator had no axis for its one group.
        arrays |= {"states": arrays["states"][None], "rows": np.zeros(1)}
    headers = create_slots(len(arrays["rows"]), tuple(header["shape"] or ()), decays=decays)[1]
    headers[:, 0] = arrays["rows"]
    if decays and len(headers):
        for name, start, stop in ("time", HEADER_TIME, HEADER_X), ("x", HEADER_X, None):
            pairs = np.ascontiguousarray(arrays[f"newest {name}"]).view(np.float64)
            headers[:, start:stop] = pairs.reshape(len(headers), -1)
    arrays["headers"] = headers
    header["keys"] = [{} for name in arrays if name.startswith("key ")]
    header |= {"zone": "", "clock": header["clock"] if decays else None}


def _read_state(state: Any) -> tuple[Header, dict[str, Array]]:
    """Check a state, and return its header and arrays in the newest format."""
    match state:
        case (int(version), *_) if version > FORMAT_VERSION:
            raise ValueError(
                f"This accumulator was saved in format {version}, which is newer than the format "
                f"{FORMAT_VERSION} that this release reads. Upgrade fitline."
            )
        case (int(version), str(text), bytes(body), crc) if crc == _compute_checksum(text, body):
            header = json.loads(text)
        case _:
            raise _make_corrupt_state_error()
    if version in (1, 2) and isinstance(header, list):
        header, arrays = _migrate_to_3(version, header, body)
    elif version in (3, 4) and isinstance(header, dict) and ("keys" in header) == (version == 4):
        buffer = io.BytesIO(body)
        arrays = {name: _read_array(buffer, code) for name, code in header["arrays"].items()}
    else:
        raise _make_corrupt_state_error()
    if version < 4:
        _migrate_to_4(header, arrays)
    return header, arrays


def _decode_extent(saved: list[int] | str | None) -> CalendarDuration | Fraction | None:
    if isinstance(saved, list):
        months, fixed = saved
        return CalendarDuration(months=months, fixed=fixed)
    return None if saved is None else Fraction(saved)


def deserialize_stream(state: Any) -> Stream:
    header, arrays = _read_state(state)
    halflife = _decode_extent(header["halflife"])
    keywords = {name: header[name] for name in _OPTIONS if name != "x_unit"}
    options = check_stream_options(halflife=None if halflife is None else 1, **keywords)
    # The lengths of time were checked when they were given, so they bypass that check.
    stream = Stream(options.replace(x_unit=_decode_extent(header["x_unit"]), halflife=halflife))
    if header["shape"] is None:
        return stream

    keys = tuple(arrays[f"key {index}"] for index in range(len(header["keys"])))
    key_schemas = tuple(
        KeySchema.infer(keys[index])._replace(
            categories=tuple(arrays.get(f"categories {index}", ())), **attributes
        )
        for index, attributes in enumerate(header["keys"])
    )
    header["units"], header["axes"] = tuple(header["units"]), tuple(header["axes"] or ()) or None
    header["labels"] = decode_labels(header["labels"])
    metadata = MomentMetadata._make(header[name] for name in MomentMetadata._fields)
    stream.add(
        StreamSchema(
            shape=tuple(header["shape"]),
            metadata=metadata,
            layout=ChunkLayout._make(header[name] for name in ChunkLayout._fields),
            keys=key_schemas,
            clock=header["clock"] and Clock(**header["clock"]),
        ),
        GroupMoments(keys, MomentState(arrays["states"], metadata), arrays["headers"]),
    )
    return stream
