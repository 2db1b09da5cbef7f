"""The .NET runtimes, and the workloads built for them. The benchmark uses these too.

Everything is compiled by one SDK's compiler alone, and runs on every version from 8 on, or from 6.
"""
from __future__ import annotations

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any, Mapping, Optional

from harness import WORKLOADS, Argument, Target, cached, conda, need, run

SOURCES = WORKLOADS / "dotnet"
CORE, WEB = "Microsoft.NETCore.App", "Microsoft.AspNetCore.App"
FOREVER = 100_000  # seconds
ENVIRONMENT = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_ROLL_FORWARD": "Major",
}


def root(package: str, version: str) -> Path:
    need(os.uname().machine == "x86_64", "needs an x86-64 machine")
    return conda(f"dotnet-{package}={version}") / "lib" / "dotnet"


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def framework(installation: Path) -> Path:
    return only(installation, f"shared/{CORE}/*")


def link_tree(source: Path, destination: Path) -> None:
    """A copy that is cheap where it can be. Replace its files; don't write to them."""
    def link(old: str, new: str) -> None:
        try:
            os.link(os.path.realpath(old), new)
        except OSError:
            shutil.copy2(old, new)

    shutil.copytree(source, destination, copy_function=link, dirs_exist_ok=True)


def web_root(version: str) -> Path:
    """conda-forge's ASP.NET Core comes without a host."""
    def assemble(folder: Path) -> None:
        link_tree(root("aspnetcore", version) / "shared" / WEB, folder / "shared" / WEB)
        link_tree(root("runtime", version), folder)

    return cached(f"dotnet-web-{version}", assemble)


def build(name: str, *options: str, oldest: bool = False) -> Path:
    """The assembly of NAME.cs, with its PDB and its configuration beside it. With `oldest`, it is
    for .NET 6 and later."""
    sources = [SOURCES / f"{name}.cs"] + ([] if name == "Plugin" else [SOURCES / "Truth.cs"])
    frameworks = [CORE, WEB] if name == "WebService" else [CORE]

    def compile_into(folder: Path) -> None:
        sdk = root("sdk", "8")
        references = [f"-r:{path}" for each in frameworks
                      for path in only(sdk, f"packs/{each}.Ref/*/ref/net*").glob("*.dll")]
        if oldest:
            references = [f"-r:{path}" for path in framework(root("runtime", "6")).glob("*.dll")]
        folder.mkdir()
        run(sdk / "dotnet", only(sdk, "sdk/*/Roslyn/bincore/csc.dll"), "-nologo", "-noconfig",
            "-nostdlib", "-optimize", "-unsafe", "-deterministic", "-debug:portable",
            f"-pathmap:{SOURCES}=/src", f"-out:{folder / name}.dll", *options, *references,
            *sources, env=ENVIRONMENT)
        (folder / f"{name}.runtimeconfig.json").write_text(json.dumps(
            {"runtimeOptions": {"framework": {"name": frameworks[-1],
                                              "version": "6.0.0" if oldest else "8.0.0"}}}))

    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + repr(options).encode())
    digest.update(b"6" if oldest else b"")
    return cached(f"dotnet-{name}-{digest.hexdigest()[:12]}", compile_into) / f"{name}.dll"


def launch(*command: Argument, env: Optional[Mapping[str, Argument]] = None,
           **options: Any) -> Target:
    """`env` has the runtime's settings, without their DOTNET_ prefix. A runtime that is killed
    leaves its sockets in TMPDIR."""
    settings = {f"DOTNET_{key}": str(value) for key, value in (env or {}).items()}
    litter = cached("dotnet-tmp", Path.mkdir)
    for stale in litter.iterdir():
        stale.unlink(missing_ok=True)
    return Target(*command, env={**ENVIRONMENT, "TMPDIR": str(litter), **settings}, **options)


def hot_service(version: str, mode: str, **env: Argument) -> Target:
    assembly = build("HotService", oldest=version[0] in "67")
    return launch(root("runtime", version) / "dotnet", assembly, mode, FOREVER, env=env)


def web_service(version: str, **env: Argument) -> Target:
    return launch(web_root(version) / "dotnet", build("WebService"), FOREVER, env=env)


def edges(version: str, *arguments: Argument, **env: Argument) -> Target:
    return launch(root("runtime", version) / "dotnet", build("Edges"), *arguments, env=env)
