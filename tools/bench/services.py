"""Real programs at work. Each function starts one, and gives the ID of its busy process."""
from __future__ import annotations

import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

import harness
import jvms
import node_tools
import nodes
from harness import Argument

SOURCES = harness.WORKLOADS / "real"


@contextlib.contextmanager
def django() -> Iterator[int]:
    with harness.Target(harness.DEBIAN_PYTHON, SOURCES / "shop.py") as target:
        yield target.pid


@contextlib.contextmanager
def spark() -> Iterator[int]:
    jars = next(harness.conda("--no-deps", "pyspark").rglob("spark-sql_*.jar")).parent
    with tempfile.TemporaryDirectory() as folder, \
            jvms.Jvm(21, "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                     f"-Djava.io.tmpdir={folder}", f"-Duser.dir={folder}", SOURCES / "Queries.java",
                     class_path=f"{jars}/*", env={"SPARK_LOCAL_IP": "127.0.0.1"}) as target:
        yield target.pid


@contextlib.contextmanager
def typescript() -> Iterator[int]:
    with harness.Target(nodes.binary(), SOURCES / "recompile.js",
                        node_tools.modules() / "typescript", nodes.SOURCES / "typed.ts") as target:
        yield target.pid


@contextlib.contextmanager
def postgresql() -> Iterator[int]:
    """The backend that serves pgbench, over a socket in a private folder."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    harness.need(installed, "needs postgresql")
    programs = installed[-1].parent
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")

        def command(name: str, *arguments: Argument) -> list[Argument]:
            return ["setpriv", "--reuid=nobody", "env", "-C", folder, f"PGHOST={folder}",
                    f"PGDATA={folder}/data", "PGDATABASE=postgres", programs / name, *arguments]

        def backend() -> str:
            return harness.run(*command("psql", "-Atc", "select pid from pg_stat_activity where "
                                        "query like '%pgbench_accounts SET%' and "
                                        "application_name = 'pgbench'")).stdout

        harness.run(*command("initdb", "--no-sync"))
        with harness.Target(*command("postgres", "-F", "-h", "", "-k", folder,
                                     "--log_min_messages=fatal"), ready=None) as server:
            try:
                harness.wait_until(lambda: not harness.run(*command("pg_isready"),
                                                           check=False).returncode, "PostgreSQL")
                harness.run(*command("pgbench", "-i"))
                with harness.Target(*command("pgbench", "-nT", 3600), ready=None):
                    yield int(harness.wait_until(backend, "pgbench's backend"))
            finally:  # its children have sessions of their own
                harness.run(*command("pg_ctl", "stop", "-m", "immediate"), check=False)
                server.process.wait()
