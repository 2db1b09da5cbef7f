"""Code analysis agrees with the rules that the compiler wrote for the same instructions."""
import re

import pytest

from harness import BUILD, need, run
from stepping import ARM64_ROOT

BINARIES = {"libc": "/lib/x86_64-linux-gnu/libc.so.6", "arm64-libc": ARM64_ROOT / "lib/libc.so.6"}


@pytest.mark.parametrize("name", ["libc", pytest.param("arm64-libc", marks=pytest.mark.full)])
def test_analysis_is_rarely_silent_and_more_rarely_wrong(name, full):
    path = BINARIES[name]
    listing = run("readelf", "-W", "--debug-dump=frames,no-follow-links", path, check=False).stdout
    functions = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", listing)
    need(functions, f"needs {path}")
    output = run(BUILD / "tests/unit/unwind/check-analysis", path, 7 if full else 41,
                 input="".join(f"{start} {end}\n" for start, end in functions)).stdout
    counts = re.findall(r"counts (\w+)-\w+ (\d+) (\d+) (\d+)", output)
    assert len(counts) == 4
    # With bounds, the disagreements are in assembly whose own rules are wrong. Without, most are in
    # the cold parts of functions, which lie together and never return.
    for bounds, *numbers in counts:
        right, untold, wrong = map(int, numbers)
        least_right, most_wrong = (0.97, 0.001) if bounds == "bounded" else (0.92, 0.015)
        assert right > 200
        assert right >= least_right * (right + untold + wrong), output[-400:]
        assert wrong <= most_wrong * right, output
