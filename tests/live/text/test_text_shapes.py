import pytest

from crashes import THRICE, Text, places
from shapes import WITH_ADDRESS, WITH_MODULE, WITH_SOURCE, WITH_SYMBOL


def assert_whole(text, *options):
    found = Text(text, options).stacks()
    assert [places(stack) for stack in found] == [THRICE], text
    assert [frame.get("flags") for frame in found[0]["frames"]] == [None] * 3, text


@pytest.mark.parametrize("name", WITH_MODULE)
def test_a_module_and_an_offset(name, moved_app, fixed_app):
    for subject in moved_app, fixed_app:
        assert_whole(subject.in_shape(WITH_MODULE[name]), "--sysroot", "/")


@pytest.mark.parametrize("name", WITH_SYMBOL)
def test_a_symbol(name, moved_app, fixed_app):
    for subject in moved_app, fixed_app:
        assert_whole(subject.in_shape(WITH_SYMBOL[name]), "-e", subject.path)


@pytest.mark.parametrize("name", WITH_ADDRESS)
def test_an_address(name, fixed_app):
    assert_whole(fixed_app.in_shape(WITH_ADDRESS[name]), "-e", fixed_app.path)


@pytest.mark.parametrize("name", WITH_SOURCE)
def test_a_printed_name_and_line_stay(name, moved_app):
    assert_whole(moved_app.in_shape(WITH_SOURCE[name]))
