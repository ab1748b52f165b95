import pytest

from gpuwhy.formats.fatbin import MAGIC
from gpuwhy.formats.needles import Needle


@pytest.mark.parametrize("text", [MAGIC, b"\x7fELF\x02\x01\x01"])
@pytest.mark.parametrize("size", [100, 70_000, 70_001, 70_002, 70_003])
def test_a_needle_is_seen_at_every_alignment_and_at_both_ends(text, size):
    needle, room = Needle(text), size - len(text)
    assert not needle.may_be_in(bytes(size))
    for at in (*range(9), *range(room - 8, room + 1)):
        assert needle.may_be_in(bytes(at) + text + bytes(room - at))
