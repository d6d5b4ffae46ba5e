"""Results round-trip through serializers other than pickle."""

import pytest

from fitline import fit, linregress
from oracle import are_fields_identical
from samples import X, Y


def test_yaml():
    yaml = pytest.importorskip("yaml")
    for result in (linregress(X, Y), fit(X, Y)):
        assert are_fields_identical(yaml.unsafe_load(yaml.dump(result)), result)
