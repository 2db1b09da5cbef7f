"""What distributions ship, against llvm-symbolizer."""
import pytest

from subjects import subject
from symbolizing import compare, resolve


@pytest.mark.parametrize("name", ["libc", "python3.11",
                                  pytest.param("libjvm", marks=pytest.mark.full)])
def test_agrees_with_llvm_symbolizer(name, full):
    target = subject(name)
    result = compare(target.binary, target.addresses(100_000 if full else 10_000),
                     "--debug-dir", target.debug_dir, truth=target.debug_file)
    lines = 1 - len(result.other_lines) / result.compared
    names = lines - len(result.other_names) / result.compared
    print(f"{name}: {lines:.3%} agree on depth and lines, {names:.3%} on names as well")
    assert result.inlined > result.compared / 10
    assert lines >= 0.999, result.other_lines[:5]
    assert names >= 0.995, result.other_names[:5]


def test_a_function_of_a_large_unit_reads_the_same_alone():
    """The first few addresses index only their functions, and many index whole units."""
    target = subject("python3.11")
    addresses = target.addresses(5_000)
    among_many = resolve(target.binary, addresses, "--no-cache")[-200:]
    assert sum(len(frames) > 1 for frames in among_many) > 20
    assert resolve(target.binary, addresses[-200:], "--no-cache") == among_many
