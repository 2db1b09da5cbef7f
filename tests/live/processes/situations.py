"""Builds the libraries of workloads/processes."""
from harness import WORKLOADS, run

SOURCES = WORKLOADS / "processes"


def build_library(path, name, *flags):
    run("gcc", "-O2", "-g", "-shared", "-fPIC", f"-DNAME={name}", *flags, "-o", path,
        SOURCES / "library.c")
    return path
