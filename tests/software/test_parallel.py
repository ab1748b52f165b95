import subprocess
import sys

import pytest

from gpuwhy.software.parallel import cores, in_threads

# In a process of its own: one with several threads, as under pytest-xdist, is never forked.
SCRIPT = """
import os, sys, time
from gpuwhy.software.parallel import Shared
parent = os.getpid()
def work(item):
    time.sleep(0.02 * (item < 4))
    if sys.argv[1] == "die" and os.getpid() != parent:
        os._exit(1)
    return item * 2, os.getpid()
with Shared(work, range(3000)) as shared:
    results = shared.results()
values, pids = zip(*results)
print(values == tuple(range(0, 6000, 2)), len(set(pids)) > 1)
"""


@pytest.mark.skipif(sys.platform != "linux" or cores() < 2, reason="needs fork and two cores")
@pytest.mark.parametrize(("fate", "said"), [("live", "True True"), ("die", "True False")])
def test_every_item_is_done_once_even_if_a_child_dies(fate, said):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, fate], text=True).strip() == said


def test_an_error_in_a_thread_reaches_the_caller():
    assert sorted(in_threads(abs, [-1, -2, 3])) == [1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda item: 1 / item, [1, 0, 2])
