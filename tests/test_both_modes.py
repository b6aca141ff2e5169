import pytest

from tests.both_modes import verdict


@pytest.mark.parametrize(("codes", "code"), [([0, 5], 0), ([5, 0], 0), ([0, 1], 1), ([5, 2], 2), ([5, 5], 5)])
def test_a_selection_needs_tests_in_only_one_mode(codes, code):
    assert verdict(codes) == code
