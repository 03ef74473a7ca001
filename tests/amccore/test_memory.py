"""The allocator during training, in a process whose heap no other test has shaped."""

import platform
import subprocess
import sys

import pytest

from amccore.training import memory

SCRIPT = """
import resource, runpy, sys

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    bytearray(2**27)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with runpy.run_path(sys.argv[1])["reusing_memory"]():
    faults()
    print(faults())
faults()
print(faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize(
    ("environment", "reused"), [({}, True), ({"MALLOC_TRIM_THRESHOLD_": "0"}, False)]
)
def test_freed_memory_is_kept_only_for_the_while(environment, reused):
    command = [sys.executable, "-c", SCRIPT, memory.__file__]
    during, after = map(int, subprocess.check_output(command, env=environment).split())
    assert (during < 32, after < 32) == (reused, False)
