"""The two services, attached to as they run, against the runtime's jitdump and its own stacks."""
import re
from collections import Counter

import pytest

from dotnet_truth import (EVERY_VERSION, FULL, NEWEST_FIRST, VERSIONS, assert_same_stacks,
                          assert_sound, jitdump_settings, leaf_share, line_of, managed, named_share,
                          names, on_hot_worker, read_jitdump, record_hot)
from dotnets import framework, hot_service, root, web_service
from harness import functions, gaps, need_root, record, share, stacks, symtool, total

# The frame from which each mode's stack is compared, and a frame that must be under it.
MODES = {
    "spin": ("SpinForever", None),
    "async": ("<PriceAsync>d__2::MoveNext", "Shop.Pricing.Checksum"),
    "linq": ("Reports::TopCustomers", None),
    "pinvoke": ("Native::Compare", None),
    "fx": ("Regex::Replace", None),
    "emit": ("ApplyRules", None),
    "kernel": ("ReadBlock", None),
}
# conda-forge has ASP.NET Core for these.
WEB_VERSIONS = [pytest.param("8.0.15", marks=FULL), pytest.param("9.0.4", marks=FULL), "10.0.0"]


def is_cut_short(dumped, raw):
    """The dump of 8.0.0 drops the last letter of some methods, as in `Console::ReadLin()`."""
    method, bracket, parameters = raw.partition("(")
    return dumped == method[:-1] + bracket + parameters


def assert_names_match_the_jitdump(pid, folder, found, excused=lambda dumped, raw: False):
    """Every sampled name is in the dump, and every method of the dump is named from memory."""
    methods = read_jitdump(folder)
    known = {code.raw for code in methods}
    for stack in found:
        for callee, frame in zip([{}] + stack["frames"], stack["frames"]):
            if frame["kind"] == "jit" and "raw" in frame and frame["raw"] not in known:
                # The dump leaves out the precompiled stubs of P/Invoke declarations.
                assert callee.get("kind") != "jit" and "file" not in frame, frame
                assert re.match(r"Interop\+|System\.[^(]*\(", frame["raw"]), frame

    # A dynamic method may be gone, or its address used again.
    latest = {code.address: code for code in methods}
    asked = [(code, code.address + offset) for code in latest.values()
             for offset in {0, code.size // 2, max(code.size - 1, 0)}]
    answers = stacks("resolve", "-p", pid, input="".join(f"{at:#x}\n" for _, at in asked))
    frames = [stack["frames"][0] for stack in answers]
    pairs = [(code.raw, frame) for (code, _), frame in zip(asked, frames, strict=True)]
    assert [(raw, frame) for raw, frame in pairs
            if frame.get("raw", raw) != raw and not excused(raw, frame["raw"])][:3] == []
    unnamed = [(raw, frame) for raw, frame in pairs
               if "function" not in frame and frame["reason"] != "code-unloaded"]
    assert unnamed[:3] == []
    assert sum("function" in frame for frame in frames) >= 0.99 * len(frames)
    return Counter(code.tier for code in methods)


@pytest.mark.parametrize("version", VERSIONS + [pytest.param("8.0.0", marks=FULL)])
@pytest.mark.full_with("8")
def test_every_method_has_the_jitdumps_name(version, tmp_path):
    with hot_service(version, "mix", **jitdump_settings(tmp_path)) as target:
        found = record_hot(target.pid, 1000)
        assert_sound(found)
        if version == "8.0.0":  # whose dump also misses some precompiled methods that run
            tiers = assert_names_match_the_jitdump(target.pid, tmp_path, [], is_cut_short)
        else:
            tiers = assert_names_match_the_jitdump(target.pid, tmp_path, found)
    assert tiers["PreJIT"] > 1000 and tiers["QuickJitted"] > 50 and tiers["Optimized"] > 5


def check_mode(target, mode, **options):
    first, inner = MODES[mode]
    assert_same_stacks(target, mode, first, **options,
                       keep=lambda stack: not inner or inner in names(stack))


@pytest.mark.parametrize("version", EVERY_VERSION)
def test_mixed_work_has_the_runtimes_stacks(version):
    """Methods stay in their first tier, so there is no wait for the compiler."""
    with hot_service(version, "mix", TC_CallCounting=0) as target:
        for mode in ("async", "pinvoke", "fx"):
            check_mode(target, mode, samples=10)
        assert_same_stacks(target, "linq", "<TopCustomers>b__3_5", samples=10)


@pytest.mark.parametrize("version", ["6", *(pytest.param(version, marks=FULL)
                                            for version in ("6.0.0", "7", "7.0.0"))])
def test_older_versions_with_default_settings(version):
    with hot_service(version, "mix") as target:
        assert_sound(record_hot(target.pid, 1500, hz=4999), complete=0.98)


@FULL
@pytest.mark.parametrize("mode", [*MODES, "mix"])
@pytest.mark.parametrize("version", ["8", "9", "10"])
def test_each_mode_with_default_settings(version, mode):
    with hot_service(version, mode) as target:
        assert_sound(record_hot(target.pid, 3000, hz=4999))
        if mode in MODES:
            check_mode(target, mode, samples=50, every_line=False, hz=2999)


@FULL
@pytest.mark.parametrize("version", ["8", "9", "10"])
@pytest.mark.parametrize("setting", ["TieredCompilation", "ReadyToRun", "EnableWriteXorExecute"])
def test_other_settings(version, setting, tmp_path):
    with hot_service(version, "mix", **{setting: 0}, **jitdump_settings(tmp_path)) as target:
        found = record_hot(target.pid, 1500, hz=2999)
        assert_sound(found)
        assert_names_match_the_jitdump(target.pid, tmp_path, found)


@pytest.mark.full
@pytest.mark.parametrize("version", WEB_VERSIONS)
def test_web_service(version, full, tmp_path):
    with web_service(version, **jitdump_settings(tmp_path)) as target:
        found = record(target.pid, 5000 if full else 1000, hz=2999,
                       keep=lambda stack: managed(stack))
        assert_sound(found)
        assert_names_match_the_jitdump(target.pid, tmp_path, found)
        # Below this frame, a request may have been resumed in any number of ways.
        if full:
            assert_same_stacks(target, "web", "CheckCoupon", last="<ProcessRequests>",
                               every_line=False, one_liners={
                                   "Shop.WebService+<>c+<<Main>b__3_0>d::MoveNext":
                                   line_of("WebService.cs", "app.Use(")})


@pytest.fixture(scope="module", params=EVERY_VERSION)
def spinning(request):
    with hot_service(request.param, "spin", EnableDiagnostics=0) as target:
        target.expect("RATE")
        target.version = request.param
        yield target


def test_one_second_finds_the_hot_thread_method_and_line(spinning):
    need_root()
    found = stacks("record", "-p", spinning.pid, "-d", 1)
    assert share(found, on_hot_worker) > 0.8
    assert not [stack for stack in found if stack["thread"].startswith("order-queue")]
    assert leaf_share(found, "Shop.Pricing.Checksum") > 0.8
    leaves = Counter((stack["frames"][0].get("file"), stack["frames"][0].get("line"))
                     for stack in found)
    (file, line), _ = leaves.most_common(1)[0]
    assert (file, line) == ("/src/HotService.cs", line_of("HotService.cs", "i < rounds"))


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
@pytest.mark.full_with("ptrace")
def test_a_method_replaced_on_the_stack_appears_once(spinning, sampler):
    for stack in assert_same_stacks(spinning, "spin", "SpinForever", sampler=sampler):
        assert names(stack).count("Shop.Pricing.SpinForever") == 1
        assert names(stack)[names(stack).index("Shop.Pricing.SpinForever") + 1].endswith("HotLoop")


def test_dump_has_whole_thread_names_and_complete_stacks(spinning):
    threads = {int(line.split()[1]): line.split()[2] for line in spinning.lines
               if line.startswith("THREAD")}
    found = stacks("dump", "-p", spinning.pid)
    assert len(threads) == 4
    assert threads.items() <= {stack["tid"]: stack["thread"] for stack in found}.items()
    assert not any(map(gaps, found)) and named_share(found) == 1
    (waiting,) = [stack for stack in found if stack["thread"] == "order-queue-consumer-1"]
    assert "System.Collections.Concurrent.BlockingCollection<int>.Take" in names(waiting)


def test_dump_lists_assemblies_and_cpu_use(spinning):
    text = symtool("dump", "-p", spinning.pid).stdout
    library = framework(root("runtime", spinning.version)) / "System.Private.CoreLib.dll"
    assert f"System.Private.CoreLib {spinning.version}.0.0.0 ({library})" in text
    with open(f"/proc/{spinning.pid}/maps") as maps:
        mapped = set(re.findall(r"/\S+\.dll", maps.read()))
    assert set(re.findall(r"module: .* \((/.*)\)", text)) == mapped
    use = {name: int(cpu) for name, cpu in re.findall(r'Thread \d+ "(.*)" \((\d+)% CPU', text)}
    assert max(use, key=use.get) == "hot-worker"


def test_doctor_gives_the_version(spinning):
    version = framework(root("runtime", spinning.version)).name
    assert version in symtool("doctor", "-p", spinning.pid, check=False).stdout


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_stacks_cross_into_native_code_and_the_kernel(version):
    def has_layers(stack, *wanted):
        layers = iter(frame.get("language") for frame in stack["frames"])
        return all(language in layers for language in wanted)

    with hot_service(version, "mix", TC_CallCounting=0) as target:
        found = record_hot(target.pid, 20, hz=2999) + record(
            target.pid, 20, keep=lambda stack: "Shop.Native.Compare" in names(stack)) + record(
            target.pid, 20, keep=lambda stack: "read_zero" in functions(stack))
    called_back = [stack for stack in found if "Shop.Native.Compare" in names(stack)]
    assert total(called_back) >= 20
    for stack in called_back:
        order = functions(stack)
        inner = order[order.index("Shop.Native.Compare"):order.index("Shop.Native.SortIds")]
        assert any("qsort" in (name or "") for name in inner)
    for stack in found:
        if "read_zero" in functions(stack) and not gaps(stack):
            assert has_layers(stack, "kernel", "native", "dotnet")
            assert "Shop.Import.ReadBlock" in names(stack)


@pytest.mark.parametrize("version", NEWEST_FIRST)
def test_names_are_spelled_as_in_csharp(version, tmp_path):
    with hot_service(version, "mix", **jitdump_settings(tmp_path)) as target:
        target.send("kernel")  # the last step of a round
        target.expect("END")
        addresses = "".join(f"{code.address:#x}\n" for code in read_jitdump(tmp_path))
        frames = [stack["frames"][0] for stack in stacks("resolve", "-p", target.pid,
                                                         input=addresses)]
    shown = {frame["raw"].split("(")[0]: frame["function"] for frame in frames if "raw" in frame}
    assert {
        "Shop.Checkout+<PriceAsync>d__2::MoveNext": "Shop.Checkout.PriceAsync",
        "Shop.Cache`2[System.Int32,System.Double]::GetOrAdd": "Shop.Cache<int,double>.GetOrAdd",
        "Shop.Cache`2[System.__Canon,System.__Canon]::GetOrAdd": "Shop.Cache<TKey,TValue>.GetOrAdd",
        "Shop.Reports+<>c::<TopCustomers>b__3_5": "Shop.Reports.TopCustomers.<lambda>",
        "Shop.Reports+<>c__DisplayClass3_0::<TopCustomers>g__Weight|0":
            "Shop.Reports.TopCustomers.Weight",
        "dynamicClass::Regex1_Scan": "Regex1_Scan",
    }.items() <= shown.items()
    assert not [name for name in shown.values() if re.search("__Canon|`|DisplayClass", name)]
