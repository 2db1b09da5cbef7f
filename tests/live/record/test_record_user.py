"""An ordinary user gets what the kernel allows, and hears what more privilege would give."""
import shutil
from pathlib import Path

import pytest

import harness
from harness import Target, holding, parse_stacks, share
from record_support import is_whole, only_line


def setting(name, fallback):
    path = Path("/proc/sys/kernel") / name
    return int(path.read_text()) if path.exists() else fallback


PARANOIA = setting("perf_event_paranoid", 2)
PTRACE_SCOPE = setting("yama/ptrace_scope", 0)


def test_auto_falls_back_and_says_why(nobody, scenes):
    done = nobody.symtool("record", "-f", "json", "--", scenes, "spin", 300)
    assert f"sampling with {'perf' if PARANOIA <= 2 else 'ptrace'}" in done.stderr
    assert "CAP_BPF" in done.stderr
    assert share(holding(parse_stacks(done.stdout), "spin"), is_whole) > 0.9


def test_bpf_is_refused_before_the_command_runs(nobody):
    done = nobody.symtool("record", "--sampler", "bpf", "-f", "json", "--", "echo", "ran",
                          check=False)
    assert "sudo" in only_line(done)


def test_perf_works_without_the_kernels_frames(nobody, scenes):
    done = nobody.symtool("record", "--sampler", "perf", "-f", "json", "--", scenes, "spin", 300,
                          check=False)
    if PARANOIA > 2:
        assert "perf_event_paranoid=2" in only_line(done)
        return
    assert share(holding(parse_stacks(done.stdout), "spin"), is_whole) > 0.9
    assert ("time in the kernel isn't sampled" in done.stderr) == (PARANOIA == 2)


@pytest.mark.parametrize("arguments", [["record", "-d", 1, "--sampler", "ptrace"], ["dump"]])
def test_a_users_own_process(nobody, scenes, arguments):
    with Target(*nobody.prefix, scenes, "spin") as target:
        done = nobody.symtool(*arguments, "-f", "json", "-p", target.pid, check=False)
    if PTRACE_SCOPE:
        assert "ptrace_scope" in only_line(done)
    else:
        assert share(holding(parse_stacks(done.stdout), "spin"), is_whole) > 0.9


@pytest.mark.parametrize("command", ["record", "dump"])
def test_another_users_process(nobody, scenes, command):
    with Target(scenes, "spin") as target:
        line = only_line(nobody.symtool(command, "-f", "json", "-p", target.pid, check=False))
    assert "no permission" in line and "sudo" in line


def test_two_capabilities_are_enough_for_bpf(nobody, scenes):
    capabilities = "+bpf,+perfmon"
    done = harness.run(*nobody.prefix, f"--inh-caps={capabilities}",
                       f"--ambient-caps={capabilities}", nobody.binary, "record", "--sampler",
                       "bpf", "-f", "json", "--", scenes, "spin", 300, cwd="/")
    assert share(holding(parse_stacks(done.stdout), "spin"), is_whole) > 0.9


def test_bpf_finds_a_set_user_id_program_again(nobody, scenes):
    program = scenes.with_name("privileged")
    shutil.copy(scenes, program)
    shutil.chown(program, 65533)
    program.chmod(0o4755)
    stacks = harness.stacks("record", "--sampler", "bpf", "-F", 499, "--", "sh", "-c",
                            f"{program} spin 600; true")
    assert {stack["process"] for stack in holding(stacks, "burn")} == {"privileged"}
