"""The labels that say where a process runs and what it runs."""
import random

import pytest

import dotnets
import harness
import jvms
import machines
from harness import DEBIAN_PYTHON, Target, stacks, symtool
from serve.serve_support import HOUR, idle_server, leaves, now_ms, steady, store

SPIN = "print('READY', flush=True)\nwhile True: pass\n"
UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
SECRET = "hunter2-is-secret"


def values(found, *keys):
    return {tuple(stack.get(key) for key in keys) for stack in found}


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "billing.py"
    path.write_text(SPIN)
    return path


def test_a_script_names_its_service_and_no_argument_is_stored(script, sampler):
    with Target(DEBIAN_PYTHON, "-X", f"key={SECRET}", script, SECRET, env={"KEY": SECRET}) as app:
        found = harness.record(app.pid, 3, sampler=sampler)
    assert values(found, "service", "executable") == {("billing", DEBIAN_PYTHON)}
    assert SECRET not in str(found)


def test_a_program_that_starts_later_has_its_service_from_its_first_line_on(tmp_path):
    harness.need_root()
    (tmp_path / "task.py").write_text("sum(range(300_000))")
    found = stacks("record", "-F", 4999, "--", "sh", "-c",
                   f"for i in $(seq 20); do {DEBIAN_PYTHON} -S {tmp_path}/task.py; done")
    in_python = [stack for stack in found if harness.functions(stack, "python")]
    assert harness.share(in_python, lambda stack: stack.get("service") == "task") > 0.9


def test_a_waiting_thread_has_its_service(tmp_path):
    (tmp_path / "idle.py").write_text("print('READY', flush=True)\ninput()")
    with Target(DEBIAN_PYTHON, tmp_path / "idle.py") as app:
        assert values(harness.record(app.pid, 1, "--mode", "wall"), "service") == {("idle",)}


def test_a_main_class_and_an_assembly_name_their_services():
    scala = jvms.command(17, "demo.WordFilter", "slow", jvms.FOREVER,
                         class_path=jvms.scala_class_path("2.11"))
    with Target(*scala) as app:
        assert values(harness.record(app.pid, 1), "service") == {("demo.WordFilter",)}
    with dotnets.launch(dotnets.root("runtime", "8") / "dotnet", dotnets.build("HotService"),
                        "pinvoke", jvms.FOREVER) as app:
        assert values(harness.record(app.pid, 1), "service") == {("HotService",)}


def test_the_option_comes_before_the_variable_and_that_before_the_script(script):
    with Target(DEBIAN_PYTHON, script, env={"OTEL_SERVICE_NAME": "invoices"}) as app:
        assert values(harness.record(app.pid, 1), "service") == {("invoices",)}
        assert values(harness.record(app.pid, 1, "--service", "shop"), "service") == {("shop",)}


@pytest.mark.parametrize("linked", [True, False])
def test_a_pod_has_the_names_that_the_kubelets_logs_have(script, tmp_path, linked):
    identifier, other = random.randbytes(32).hex(), random.randbytes(32).hex()
    logs = tmp_path / "log"
    for pod in (f"shop_api-7d9f.x_{UID}", f"kube-system_dns-0_{UID[::-1]}"):
        (logs / "pods" / pod / "web-server").mkdir(parents=True)
    (logs / "containers").mkdir()
    (logs / "containers" / f"api-7d9f.x_shop_proxy-{other}.log").symlink_to("gone")
    if linked:
        (logs / "containers" / f"api-7d9f.x_shop_web-server-{identifier}.log").symlink_to("gone")
    node = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /var/log && exec "$@"', logs]
    with machines.cgroup() as top:
        box = top.child(f"kubepods-pod{UID.replace('-', '_')}.slice").child(
            f"cri-containerd-{identifier}.scope")
        with Target(*box.command(DEBIAN_PYTHON, script)) as app:
            done = harness.run(*node, harness.SYMTOOL, "record", "-p", app.pid, "-d", 0.2, "--mode",
                               "wall", "-f", "json")
    assert values(harness.parse_stacks(done.stdout), "namespace", "pod_name", "container_name",
                  "pod", "container") == {
        ("shop", "api-7d9f.x", "web-server" if linked else None, UID, identifier)}


def test_a_process_has_its_systemd_unit(script):
    with machines.cgroup() as top:
        unit = top.child("system.slice").child("billing@eu.service").child("workers")
        with Target(*unit.command(DEBIAN_PYTHON, script)) as app:
            found = harness.record(app.pid, 1)
    assert values(found, "systemd_unit") == {("billing@eu.service",)}


def test_given_labels_reach_each_format_that_is_read_again_and_choose_samples(script, tmp_path):
    harness.need_root()
    for zone in "ab":
        with Target(DEBIAN_PYTHON, script) as app:
            symtool("record", "-p", app.pid, "-d", 0.1, "--mode", "wall", "--label", f"zone={zone}",
                    "--label", 'team.name=a="b", ü', "--label", "host=web-3", "-o",
                    tmp_path / f"{zone}.symrec")
    both = tmp_path / "a.symrec", tmp_path / "b.symrec"
    for name in ("both.symrec", "both.jsonl", "both.pb.gz"):
        symtool("report", *both, "-o", tmp_path / name)
        found = stacks("report", tmp_path / name, "--label", "zone=b", "--label", "zone=c",
                       "--label", "service=bill*")
        assert harness.total(found) == harness.total(stacks("report", both[1]))
        for stack in found:
            assert stack["labels"] == {"team.name": 'a="b", ü', "zone": "b"}
            assert stack["host"] == "web-3"
    refused = symtool("report", *both, "--label", "zone=c", check=False)
    assert refused.returncode == 1 and "the input has: zone=a, zone=b" in refused.stderr


def test_a_servers_query_chooses_by_label(tmp_path):
    samples = steady("a", 3, namespace="shop") + steady("b", 2, labels="zone=eu\n")
    store(tmp_path, now_ms() - HOUR, sorted(samples, key=lambda sample: sample[0]))
    with idle_server(tmp_path) as server:
        assert leaves(server.stacks(label="namespace=shop")) == {"a": 3}
        assert leaves(server.stacks(label="zone=eu")) == {"b": 2}
        assert server.get("api/v1/profile", from_=0, label="zone").status == 400


@pytest.mark.parametrize("pairs, cause", [
    (["zone"], "KEY=VALUE"), (["=a"], "a key is"), (["9a=b"], "a key is"), (["a b=c"], "a key is"),
    (["k" * 64 + "=a"], "a key is"), (["a="], "a value is"), (["a=b\nc=d"], "a value is"),
    (["a=" + "v" * 256], "a value is"), (["host="], "a value is"), (["thread=a"], "itself"),
    (["a=b", "a=c"], "already")])
def test_a_bad_label_is_refused_with_its_cause(pairs, cause):
    done = symtool("record", *(word for pair in pairs for word in ("--label", pair)), "--", "true",
                   check=False)
    assert done.returncode == 2 and cause in done.stderr
