"""The quick answers for plain markers and versions, against `packaging`."""

import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.markers import Marker
from packaging.specifiers import Specifier

from gpuwhy.facts.markers import marker_values
from gpuwhy.model.markers import UNPARSABLE, marker_holds, plain_comparison

OPERATORS = st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "~=", "===", "="])
NUMBERS = st.lists(st.sampled_from(["0", "1", "3", "11", "011"]), min_size=1, max_size=4).map(
    ".".join
)
VALUES = ["linux", "Linux", "win32", "x86_64", "cuda", "And_Cuda", "and-cuda", "and--cuda", "v3"]
TESTS = st.builds(
    "{} {}'{}'".format,
    st.sampled_from([*marker_values("linux-x86_64", "3.11"), "extra", "nothing"]),
    OPERATORS,
    st.sampled_from(VALUES) | NUMBERS,
) | st.sampled_from(["sys_platform == 'linux'", "extra=='cuda'", 'python_version < "3.11"'])
MARKERS = st.recursive(
    TESTS,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or", "or", ")", ""]), inner)
        | inner.map("({})".format)
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@given(
    MARKERS,
    st.sampled_from(["linux-x86_64", "windows-x86_64"]),
    st.sampled_from(["3.10.0", "3.11"]),
    st.sampled_from(["", "cuda", "and-cuda"]),
)
def test_a_marker_holds_where_packaging_says_so(marker, platform, python, extra):
    values = {**marker_values(platform, python), "extra": extra}
    try:
        expected = Marker(marker).evaluate(values)
    except UNPARSABLE:
        expected = False
    assert marker_holds(marker, values) == expected


@settings(max_examples=400)
@given(NUMBERS, OPERATORS, NUMBERS, st.sampled_from(["", ".*", "rc1", " "]))
def test_a_plain_comparison_is_packaging_s(version, operator, bound, ending):
    clause = f"{operator} {bound}{ending}"
    answer = plain_comparison(version, clause)
    assert answer is None or answer == Specifier(clause).contains(version)


def test_torch_s_requirements_need_no_parser():
    code = """\
import sys
from gpuwhy.model.requirements import PythonTarget, Requirement
pin = Requirement('triton==3.5.*,>=3; platform_system == "Linux" and python_version < "3.15"')
part = Requirement("cublas; (sys_platform == 'linux' or os_name == 'nt') and extra == 'cublas'")
print(pin.applies(PythonTarget()), pin.allows("3.5.1"), part.may_apply(PythonTarget()))
print("packaging" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True", "True", "False"]
