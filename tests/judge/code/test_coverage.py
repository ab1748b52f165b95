import pytest

from gpuwhy.facts.capability import Capability
from gpuwhy.judge.code.coverage import oldest_driver
from gpuwhy.judge.code.driver import drivers_for, make_loader


@pytest.mark.parametrize("gpu", ["3.5", "6.1", "8.7", "9.0", "12.0"])
def test_the_oldest_driver_is_found_wherever_it_stands(gpu):
    capability = Capability.parse(gpu)
    rows = drivers_for(capability)
    for _, needed in rows:
        found = oldest_driver(
            make_loader(capability),
            lambda loader, needed=needed: "runs" if loader.cuda >= needed else "fails",
        )
        assert found == next(name for name, cuda in rows if cuda >= needed)
