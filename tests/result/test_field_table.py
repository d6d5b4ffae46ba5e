"""One table declares the fields for the kernel, the types and LineFit."""

from typing import get_args

from fitline import LineFit
from fitline._kernel import kernel
from fitline._result.fields import FIELD_TABLE, PUBLIC, FieldName


def test_the_table_declares_every_field():
    assert get_args(FieldName.__value__) == PUBLIC
    assert set(kernel.FIELDS) <= set(FIELD_TABLE)
    assert all(source in FIELD_TABLE for field in FIELD_TABLE.values() for source in field.sources)
    assert all(getattr(LineFit, name).__doc__ and FIELD_TABLE[name].title for name in PUBLIC)
