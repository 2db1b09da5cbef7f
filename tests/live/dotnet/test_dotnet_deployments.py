"""The ways in which a program is shipped and started, and what happens to its files afterwards."""
import json
import os
import random
import shutil
import signal
import struct
from pathlib import Path

import pytest

from dotnet_truth import (FULL, NEWEST_FIRST, assert_same_stacks, assert_sound, frames_of,
                          jitdump_settings, leaf_share, line_of, managed, names, on_hot_worker,
                          read_jitdump, record_hot)
from dotnets import (ENVIRONMENT, FOREVER, build, framework, hot_service, launch, link_tree, only,
                     root)
from harness import (gaps, need_root, only_child, parse_stacks, run, share, stacks, suspend,
                     symtool, total)

CHECKSUM, SPIN = "Shop.Pricing.Checksum", "Shop.Pricing.SpinForever"
# The host is in the SDK, and the oldest is there for its compiler anyway.
OLDEST_FIRST = ["8", pytest.param("9", marks=FULL), pytest.param("10", marks=FULL)]
# What the SDK replaces in a host program: the assembly's name, and the place of the bundle.
NAME_PLACEHOLDER = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"
BUNDLE_MARKER = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")


def copy_of_service(folder, *options):
    shutil.copytree(build("HotService", *options).parent, folder, dirs_exist_ok=True)
    return folder / "HotService.dll"


def spin(*command, **options):
    """Once it has printed a rate, the service compiles nothing more."""
    target = launch(*command, "spin", FOREVER, **options)
    target.expect("RATE")
    return target


def assert_spins_with_lines(target, pid=None, **options):
    found = assert_same_stacks(target, "spin", "SpinForever", pid=pid, **options)
    assert_sound(found)
    assert leaf_share(found, CHECKSUM) > 0.8
    assert {frame["line"] for stack in found for frame in managed(stack)[1:]
            if frame["function"] == SPIN} == {line_of("HotService.cs", "x = Checksum(x, 20000)")}
    return found


def host_program(version, name):
    host = only(root("sdk", version), f"packs/*.Host.*/*/runtimes/*/native/{name}").read_bytes()
    return host.replace(NAME_PLACEHOLDER, b"HotService.dll".ljust(len(NAME_PLACEHOLDER), b"\0"))


def write_program(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def self_contained_configuration(version):
    included = {"name": "Microsoft.NETCore.App", "version": framework(root("sdk", version)).name}
    return json.dumps({"runtimeOptions": {"includedFrameworks": [included]}})


@pytest.mark.full
@pytest.mark.parametrize("version", OLDEST_FIRST)
def test_self_contained(version, tmp_path):
    sdk = root("sdk", version)
    link_tree(framework(sdk), tmp_path)
    link_tree(only(sdk, "host/fxr/*"), tmp_path)
    copy_of_service(tmp_path)
    (tmp_path / "HotService.runtimeconfig.json").write_text(self_contained_configuration(version))
    with spin(write_program(tmp_path / "service", host_program(version, "apphost"))) as target:
        found = assert_spins_with_lines(target)
    assert str(tmp_path / "libcoreclr.so") in {frame.get("module") for frame in found[0]["frames"]}


def bundle(host, files):
    """A single-file program: the host, its files, and then their manifest (version 6)."""
    content, entries, configuration = bytearray(host), b"", b""
    for name, data in files.items():
        content += bytes(-len(content) % 4096)
        is_assembly = name.endswith(".dll")
        place = struct.pack("<QQ", len(content), len(data))
        entries += place + struct.pack("<QBB", 0, 1 if is_assembly else 4, len(name))
        entries += name.encode()
        configuration = configuration if is_assembly else place
        content += data
    struct.pack_into("<Q", content, content.index(BUNDLE_MARKER) - 8, len(content))
    header = struct.pack("<III", 6, 0, len(files)) + b"\x04test" + bytes(16) + configuration
    return content + header + bytes(8) + entries


@pytest.mark.parametrize("version", OLDEST_FIRST)
def test_single_file(version, tmp_path):
    assembly = build("HotService")
    files = {path.name: path.read_bytes()
             for path in [assembly, *framework(root("sdk", version)).glob("*.dll")]}
    files["HotService.runtimeconfig.json"] = self_contained_configuration(version).encode()
    shutil.copy(assembly.with_suffix(".pdb"), tmp_path)
    program = write_program(tmp_path / "service",
                            bundle(host_program(version, "singlefilehost"), files))
    with spin(program) as target:
        assert_spins_with_lines(target)
        waiting = [names(stack) for stack in stacks("dump", "-p", target.pid)]
    program.unlink()
    assert any("System.Threading.Monitor.Wait" in each for each in waiting)


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_in_a_container(version, tmp_path):
    """Its files are at paths that mean nothing outside, and its threads have other IDs."""
    need_root()
    script = (f"mount -t tmpfs none {tmp_path} && cd {tmp_path} && mkdir runtime && "
              f"mount --bind {root('runtime', version)} runtime && "
              f"cp -r {build('HotService').parent} app && "
              'exec runtime/dotnet app/HotService.dll "$@"')
    with spin("unshare", "-pfm", "--mount-proc", "sh", "-c", script, "sh") as target:
        pid = only_child(target.pid)
        assert_spins_with_lines(target, pid)
        assert "order-queue-consumer-2" in {stack["thread"] for stack in stacks("dump", "-p", pid)}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_an_embedded_pdb_in_a_deleted_assembly(version, tmp_path):
    assembly = copy_of_service(tmp_path, "-debug:embedded")
    assert not assembly.with_suffix(".pdb").exists()
    with spin(root("runtime", version) / "dotnet", assembly) as target:
        assert_spins_with_lines(target)
        assembly.unlink()
        assert_spins_with_lines(target)


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_a_command_from_its_start(version):
    need_root()
    done = symtool("record", "-f", "json", "-F", 999, "--", root("runtime", version) / "dotnet",
                   build("HotService"), "spin", 1, env=ENVIRONMENT)
    found = [stack for stack in parse_stacks(done.stdout) if managed(stack)]
    assert "DOTNET_PerfMapEnabled" not in done.stderr
    assert any("Shop.Program.Main" in names(stack) for stack in found)
    # What was first seen in the last moments can't be read once the process has gone.
    assert share(found, lambda stack: None not in names(stack)) > 0.9
    assert {frame.get("reason") for stack in found for frame in managed(stack)} <= {
        None, "memory-unreadable"}


@pytest.fixture(scope="module", params=NEWEST_FIRST)
def damaged(request, tmp_path_factory):
    """A running service whose files a test may overwrite in place."""
    assembly = copy_of_service(tmp_path_factory.mktemp("damaged"))
    with spin(root("runtime", request.param) / "dotnet", assembly,
              env={"TieredCompilation": 0}) as target:
        yield target, assembly


def dump_with(target, path, content):
    """Every thread's frames while a file has other content. The process is stopped meanwhile."""
    original = path.read_bytes()
    suspend(target.pid)
    try:
        with open(path, "r+b") as file:
            file.write(content)
            file.truncate()
        found = stacks("dump", "-p", target.pid)
    finally:
        with open(path, "r+b") as file:
            file.write(original)
            file.truncate()
        os.kill(target.pid, signal.SIGCONT)
    assert not any(map(gaps, found))
    return found


def own_frames(found):
    frames = [frame for stack in found for frame in managed(stack)]
    others = [frame for frame in frames if "HotService" not in frame["module"]
              and "Microsoft.NETCore.App" in frame["module"]]
    assert others and all("function" in frame and "reason" not in frame for frame in others)
    own = [frame for frame in frames if frame["module"].endswith("HotService.dll")]
    assert len(own) >= 8 and len(own) + len(others) == len(frames)
    return own


def test_the_names_of_an_overwritten_assembly_are_guessed(damaged):
    target, assembly = damaged
    rebuilt = assembly.read_bytes().replace(b"SpinForever", b"AnotherName")
    found = dump_with(target, assembly, rebuilt)
    assert all("guessed" in frame["flags"] for frame in own_frames(found) if "line" in frame)
    assert {"guessed" in frame.get("flags", ()) for stack in found for frame in managed(stack)
            if "AnotherName" in frame.get("function", "")} == {True}


@pytest.mark.parametrize("damage", ["signature", "tables", "truncated", "another"])
def test_a_corrupt_assembly_costs_its_frames_their_names(damaged, damage):
    target, assembly = damaged
    content = assembly.read_bytes()
    start = content.index(b"BSJB")
    content = {
        "signature": content.replace(b"BSJB", b"XXXX"),
        "tables": content[:start + 120] + b"\xff" * 2000 + content[start + 2120:],
        "truncated": content[:start],
        "another": build("Edges").read_bytes(),
    }[damage]
    for frame in own_frames(dump_with(target, assembly, content)):
        assert "function" not in frame and frame["reason"] == "bad-metadata"


@pytest.mark.parametrize("damage, reason", [
    ("empty", "bad-metadata"), ("truncated", "bad-metadata"), ("noise", "bad-metadata"),
    ("another", "debug-file-mismatch")])
def test_a_corrupt_pdb_costs_only_lines(damaged, damage, reason):
    target, assembly = damaged
    pdb = assembly.with_suffix(".pdb")
    content = {
        "empty": b"",
        "truncated": pdb.read_bytes()[:300],
        "noise": random.Random(1).randbytes(5000),
        "another": build("Edges").with_suffix(".pdb").read_bytes(),
    }[damage]
    for frame in own_frames(dump_with(target, pdb, content)):
        assert frame["function"] and "line" not in frame and frame["reason"] == reason


@FULL
@pytest.mark.parametrize("suffix", [".dll", ".pdb"])
def test_random_damage_breaks_no_stack(damaged, suffix):
    target, assembly = damaged
    path, generator = assembly.with_suffix(suffix), random.Random(2)
    for _ in range(10):
        content = bytearray(path.read_bytes())
        for _ in range(100):
            content[generator.randrange(len(content))] = generator.randrange(256)
        for frame in own_frames(dump_with(target, path, content)):
            assert "function" in frame or frame["reason"] == "bad-metadata"


def disguised(folder, version, old, new):
    """An installation whose runtime claims to be another version."""
    link_tree(root("runtime", version), folder)
    library = framework(folder) / "libcoreclr.so"
    content = library.read_bytes()
    assert old in content
    library.unlink()
    library.write_bytes(content.replace(old, new))
    return folder / "dotnet"


@pytest.mark.parametrize("version, old, new", [
    pytest.param("10", b"Version 10.0", b"Version 99.0", id="unknown"),
    pytest.param("10", b"Version 10.0", b"Version 8.00", id="fields-moved"),
    pytest.param("10", b'"ExecutionManager":2', b'"ExecutionManager":9', id="algorithm",
                 marks=FULL),
    pytest.param("8", b"Version 8.0", b"Version 9.0", id="eight-as-nine", marks=FULL),
    pytest.param("9", b"Version 9.0", b"Version 8.0", id="nine-as-eight", marks=FULL)])
def test_an_unknown_runtime_is_refused_with_a_remedy(version, old, new, tmp_path):
    with spin(disguised(tmp_path, version, old, new), build("HotService")) as target:
        frames = [frame for stack in stacks("dump", "-p", target.pid) for frame in managed(stack)]
        assert "DOTNET_PerfMapEnabled=1" in symtool("dump", "-p", target.pid).stdout
    assert len(frames) > 8
    assert {(frame.get("function"), frame["reason"]) for frame in frames} == {
        (None, "unsupported-runtime")}


@pytest.mark.parametrize("setting", [2, 3], ids=["jitdump", "perf-map"])
def test_an_unknown_runtime_is_named_by_its_map(setting, tmp_path):
    dotnet = disguised(tmp_path / "runtime", "10", b"Version 10.0", b"Version 99.0")
    with spin(dotnet, build("HotService"),
              env={"PerfMapEnabled": setting, "PerfMapStubGranularity": 2}) as target:
        try:
            found = record_hot(target.pid, 100)
        finally:
            for name in (f"perf-{target.pid}.map", f"perfinfo-{target.pid}.map",
                         f"jit-{target.pid}.dump"):
                Path("/tmp", name).unlink(missing_ok=True)
    assert total([stack for stack in found if names(stack)[:2] == [CHECKSUM, SPIN]]) > 80
    leaf = next(managed(stack)[0] for stack in found if names(stack)[0] == CHECKSUM)
    assert leaf["language"] == "dotnet" and "Shop.Pricing::Checksum(uint64,int32)" in leaf["raw"]


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_maps_name_a_process_that_has_gone_as_its_memory_did(version, tmp_path):
    with hot_service(version, "mix", **jitdump_settings(tmp_path)) as target:
        target.expect("RATE")
        methods = read_jitdump(tmp_path)
        addresses = "".join(f"{code.address:#x}\n" for code in methods)
        from_memory = stacks("resolve", "-p", target.pid, input=addresses)
        assert any(map(on_hot_worker, stacks("dump", "-p", target.pid)))
        (tmp_path / "maps").write_text(Path(f"/proc/{target.pid}/maps").read_text())
    for names_file in (only(tmp_path, "perf-*.map"), only(tmp_path, "jit-*.dump")):
        from_map = stacks("resolve", "--maps", tmp_path / "maps", "--perf-map", names_file,
                          input=addresses)
        compared = 0
        for live, gone in zip(from_memory, from_map, strict=True):
            live, gone = live["frames"][0], gone["frames"][0]
            # A map has no generic method's arguments, and no names of type parameters.
            if "raw" in gone and "raw" in live and "__Canon" not in live["raw"]:
                assert live["raw"] in gone["raw"] and gone["language"] == "dotnet"
                assert gone["function"] == live["function"] or live["function"].startswith(
                    gone["function"] + "<")
                compared += 1
        assert compared > 100


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_a_core_file_gives_what_the_process_did(version, tmp_path):
    def waiting_threads(*source):
        return {stack["thread"]: frames_of(stack) for stack in stacks("dump", *source)
                if stack.get("thread", "").startswith("order-queue") and not gaps(stack)}

    core = tmp_path / "core"
    installation = root("runtime", version)
    with spin(installation / "dotnet", build("HotService")) as target:
        live = waiting_threads("-p", target.pid)
        run(framework(installation) / "createdump", "--withheap", "-f", core, target.pid)
    try:
        assert len(live) == 2 and waiting_threads("--core", core) == live
        (hot,) = filter(on_hot_worker, stacks("dump", "--core", core))
        assert SPIN in names(hot) and not gaps(hot)
        (hot,) = filter(on_hot_worker, stacks("dump", "--core", core, "--sysroot", "/"))
        assert not any("guessed" in frame.get("flags", ()) for frame in managed(hot))
    finally:
        core.unlink()
