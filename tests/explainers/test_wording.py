import pytest

from oddspan.explainers.wording import numbers


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((9812.4, 2004.0, 0.0), ["9,810", "2,000", "0"]),
        ((101325.2, 101327.9), ["101,325", "101,328"]),
        ((-0.012345, 0.5, 0.5), ["-0.0123", "0.5", "0.5"]),
        ((-1.0, -1.0000000000000002, 0.83351), ["-1", "-1", "0.834"]),
        ((999.96, 1.5e-9, 2e18), ["1,000", "1.5e-09", "2e+18"]),
    ],
)
def test_numbers_are_short_but_distinct(values, texts):
    assert numbers(*values) == texts
