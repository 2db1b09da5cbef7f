"""The image and the files of deploy/. Each check runs in namespaces of its own, which stand for a
node: they hold no other process, and no network but loopback."""
from __future__ import annotations

import contextlib
import json
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, Iterator

import harness
import image
from harness import (BUILD, ROOT, WORKLOADS, Argument, Target, conda, functions, gaps, holding,
                     parse_stacks, program, run, share, total, wait_until)

DEPLOY = ROOT / "deploy"
NODE = ["unshare", "--pid", "--net", "--mount-proc", "--kill-child"]
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def on_a_node(scene: str, work: Path) -> str:
    return run(*NODE, "sh", "-ec", 'ip link set lo up; exec "$@"', "sh", sys.executable, __file__,
               scene, work).stdout.strip()


def compose_service() -> dict[str, Any]:
    """Compose refuses a file that its schema doesn't allow."""
    compose = next(conda("docker-compose").rglob("docker-compose"))
    project = json.loads(run(compose, "-f", DEPLOY / "compose.yaml", "config", "--format",
                             "json").stdout)
    return dict(project["services"]["symtool"])


def unit_capabilities() -> list[str]:
    unit = (BUILD / "tools/symtool/serve/symtool.service").read_text()
    return sorted(re.findall(r"(?m)^CapabilityBoundingSet=(.*)", unit)[0].split())


def named(capabilities: list[str]) -> list[str]:
    return sorted(f"CAP_{name}" for name in capabilities)


# ---- runc ----

@contextlib.contextmanager
def container(bundle: Path, config: dict[str, Any], name: str, ready: str) -> Iterator[Target]:
    config["process"]["terminal"] = False
    config["linux"]["cgroupsPath"] = f"docker-{name}.scope"
    (bundle / "config.json").write_text(json.dumps(config))
    runc: list[Argument] = [program("runc"), "--root", bundle.parent / "runc"]
    try:
        with Target(*runc, "run", "--bundle", bundle, name, ready=ready,
                    stderr=subprocess.STDOUT) as running:
            yield running
    finally:
        run(*runc, "delete", "--force", name, check=False)


def service_config(bundle: Path) -> dict[str, Any]:
    """Another user's Python, whose files exist only in its own container."""
    run("runc", "spec", "--bundle", bundle)
    config = dict(json.loads((bundle / "config.json").read_text()))
    config["process"] |= {"args": ["python3", "/service.py"], "user": {"uid": 1000, "gid": 1000},
                          "capabilities": {}}
    return config


def profiler_config(bundle: Path, *more_arguments: str) -> dict[str, Any]:
    """What an engine makes of compose.yaml."""
    layout, service = bundle.with_name("layout"), compose_service()
    layout.mkdir()
    run("tar", "-xf", image.ARCHIVE, "-C", layout)
    run("umoci", "unpack", "--image", f"{layout}:{image.TAG}", bundle)
    config = dict(json.loads((bundle / "config.json").read_text()))
    config["process"]["args"][1:] = [*service["command"], *more_arguments]
    config["process"]["capabilities"] = {kind: named(service["cap_add"])
                                         for kind in ("bounding", "effective", "permitted")}
    config["root"]["readonly"] = service["read_only"]
    shared = {kind for key, kind in {"pid": "pid", "cgroup": "cgroup", "uts": "uts",
                                     "network_mode": "network"}.items() if service[key] == "host"}
    config["linux"]["namespaces"] = [namespace for namespace in config["linux"]["namespaces"]
                                     if namespace["type"] not in shared]
    del config["hostname"]
    for number, volume in enumerate(service["volumes"]):
        source = bundle.with_name(f"volume-{number}")
        source.mkdir()
        config["mounts"].append({"destination": volume["target"], "source": str(source),
                                 "type": "bind", "options": ["rbind"]})
    return config


class Receiver(BaseHTTPRequestHandler):
    pushed = threading.Event()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.pushed.set()


def profile_a_neighbour(work: Path) -> str:
    service_id = secrets.token_hex(32)
    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    profiler = profiler_config(work / "profiler", "--interval", "2s", "--push",
                               f"http://127.0.0.1:{receiver.server_port}")
    with container(work / "service", service_config(work / "service"), service_id, "READY"), \
            container(work / "profiler", profiler, secrets.token_hex(32), "symtool: serving"):
        token = (work / "volume-0/token").read_text().strip()
        request = urllib.request.Request("http://127.0.0.1:9504/api/v1/profile?format=json&from=0",
                                         headers={"Authorization": f"Bearer {token}"})

        def enough() -> list[harness.Stack]:
            time.sleep(1)
            found = holding(parse_stacks(LOCAL.open(request).read().decode()), "read_zero")
            return found if total(found) >= 100 else []

        assert Receiver.pushed.wait(harness.PATIENCE), "nothing was pushed"
        reading = wait_until(enough, "samples of the service")
    right = share(reading, lambda stack: not gaps(stack) and stack["container"] == service_id
                  and functions(stack, "python") == ["fill", "main", "<module>"])
    assert right > 0.9, reading[-1]
    return f"{right:.0%} of {total(reading)} stacks are whole and have the container's ID"


def runc(work: Path) -> str:
    """the image, run by runc as compose.yaml says, profiles a service in another container"""
    archive = image.build()
    conda("docker-compose")  # while there is a network
    image.unpack_system(work / "service/rootfs", "python3-minimal")
    shutil.copy(WORKLOADS / "record/zeros.py", work / "service/rootfs/service.py")
    return f"{archive.stat().st_size / 1e6:.0f} MB; " + on_a_node("profile_a_neighbour", work)


# ---- Kubernetes ----

def apply_daemon_set(work: Path) -> str:
    key, token = work / "key.pem", secrets.token_hex(16)
    run("openssl", "genrsa", "-out", key)
    (work / "tokens").write_text(f"{token},admin,1,system:masters\n")
    logs: dict[str, Any] = {"ready": None, "stderr": (work / "log").open("w")}
    with Target(conda("etcd") / "bin/etcd", "--data-dir", work / "etcd", **logs), \
            Target(conda("kubernetes-server") / "bin/kube-apiserver", "--bind-address=127.0.0.1",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={work}",
                   f"--token-auth-file={work}/tokens", "--service-cluster-ip-range=10.0.0.0/24",
                   f"--service-account-key-file={key}", "--service-account-issuer=local",
                   f"--service-account-signing-key-file={key}", **logs):
        def kubectl(*arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
            return run(conda("kubernetes-client") / "bin/kubectl", "--kubeconfig=/dev/null",
                       "--server=https://127.0.0.1:6443", f"--token={token}",
                       f"--certificate-authority={work}/apiserver.crt", f"--cache-dir={work}/cache",
                       *arguments, env={"no_proxy": "*", "NO_PROXY": "*"}, **options)

        def is_ready() -> bool:
            time.sleep(2)
            return not kubectl("get", "--raw", "/readyz", check=False).returncode

        wait_until(is_ready, "the API server")
        apply = ["apply", "--validate=strict", "--warnings-as-errors", "-f", "-"]
        text = (DEPLOY / "daemonset.yaml").read_text()
        kubectl(*apply, input=text)
        misspelt = kubectl(*apply, input=text.replace("hostPID", "hostPid"), check=False)
        assert "unknown field" in misspelt.stderr, misspelt
        stored = json.loads(kubectl("get", "-n", "symtool", "daemonset/symtool", "-ojson").stdout)
        version = json.loads(kubectl("version", "-ojson").stdout)["serverVersion"]["gitVersion"]
    profiler, = stored["spec"]["template"]["spec"]["containers"]
    assert named(profiler["securityContext"]["capabilities"]["add"]) == unit_capabilities()
    return f"Kubernetes {version}"


def deploy(work: Path) -> str:
    """Docker Compose and Kubernetes' API server accept the files of deploy/"""
    assert named(compose_service()["cap_add"]) == unit_capabilities()
    for package in "etcd", "kubernetes-server", "kubernetes-client":
        conda(package)  # while there is a network
    return on_a_node("apply_daemon_set", work)


if __name__ == "__main__":
    print({"profile_a_neighbour": profile_a_neighbour,
           "apply_daemon_set": apply_daemon_set}[sys.argv[1]](Path(sys.argv[2])))
