import shutil

import pytest

import harness
from abi_support import Installed, commands_of


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def lua_plugin(tree, tmp_path_factory):
    """Built away from the checkout, by the command that the manual gives."""
    folder = tmp_path_factory.mktemp("outside") / "lua"
    shutil.copytree(harness.ROOT / "examples" / "lua", folder)
    tree.shell(commands_of("plugins.md", "-o lua.so"), cwd=folder)
    return folder / "lua.so"
