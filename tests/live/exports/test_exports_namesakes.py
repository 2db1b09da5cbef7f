"""Two functions never share a row, and one function never has two."""
import re
import shutil
from collections import Counter

import pytest

import harness
import jvms
from views_support import VIEWS, changes, frame, own_shares, render, stack, write

SOURCES = harness.WORKLOADS / "namesakes"


def python(path, name="index", **more):
    return frame(name, "python", file=path, **more)


def java(raw, name="Jobs.churn", **more):
    return frame(name, "java", raw=raw, file="Jobs.java", **more)


def c(file=None, module="/bin/app", **more):
    return frame("step", "c" if file else "native", module=module, file=file, **more)


def cpp(raw, **more):
    return frame("Box::Box", "cpp", raw=raw, **{"file": "/s/box.cc", "module": "/bin/app", **more})


def dotnet(raw, name="Shop.Cart.Add", module="/app/Shop.dll"):
    return frame(name, "dotnet", raw=raw, module=module)


TWO = {
    "folders": (python("/srv/shop/views.py"), python("/srv/blog/views.py"),
                "shop/views.py:index", "blog/views.py:index"),
    "files": (python("/srv/shop/a.py"), python("/srv/blog/b.py"), "a.py:index", "b.py:index"),
    "versions of an API": (python("/api/v1/x.py"), python("/api/v2/x.py"),
                           "v1/x.py:index", "v2/x.py:index"),
    "packages": (java("com.acme.orders.Jobs.churn"), java("com.acme.users.Jobs.churn"),
                 "orders.Jobs.churn", "users.Jobs.churn"),
    "outer packages": (java("a.impl.Jobs.churn"), java("b.impl.Jobs.churn"),
                       "a.impl.Jobs.churn", "b.impl.Jobs.churn"),
    "the default package": (java(None), java("b.Jobs.churn"), "Jobs.churn", "b.Jobs.churn"),
    "statics": (c("/s/a.c"), c("/s/b.c"), "a.c:step", "b.c:step"),
    "a header": (c("/s/a.c"), c("/s/b.h"), "a.c:step", "b.h:step"),
    "modules": (c(None, "/l/liba.so"), c(None, "/l/libb.so"), "liba.so:step", "libb.so:step"),
    "plugins": (c(None, "/a/lib.so"), c(None, "/b/lib.so"), "a/lib.so:step", "b/lib.so:step"),
    "one file name": (c("x.c", "/l/liba.so"), c("x.c", "/l/libb.so"),
                      "liba.so:step", "libb.so:step"),
    "a stripped library": (c("/s/a.c", flags=["inlined"]), c(None, "/l/libb.so"),
                           "a.c:step", "libb.so:step"),
    "overloads": (cpp("_ZN3BoxC2Ei"), cpp("_ZN3BoxC2Ed"), "Box::Box(int)", "Box::Box(double)"),
    ".NET overloads": (dotnet("Shop.Cart::Add(int32)"), dotnet("Shop.Cart::Add(string)"),
                       "Shop.Cart.Add(int32)", "Shop.Cart.Add(string)"),
    "assemblies": (dotnet("Shop.Cart::Add()"), dotnet("Shop.Cart::Add()", module="/app/Old.dll"),
                   "Shop.dll:Shop.Cart.Add", "Old.dll:Shop.Cart.Add"),
    "lambdas": (java("a.Jobs.lambda$f$0", "Jobs.f.<lambda>"),
                java("a.Jobs.lambda$f$1", "Jobs.f.<lambda>"),
                "Jobs.f.<lambda>#0", "Jobs.f.<lambda>#1"),
}
ONE = {
    "lines": (python("/a.py", line=1), python("/a.py")),
    "no file": (python("/a.py"), python(None)),
    "inlined elsewhere": (c("/s/a.c"), c("/s/a.c", "/l/libb.so", flags=["inlined"])),
    "a header": (c("/s/a/../x.h"), c("/s/b/../x.h", "/l/libb.so")),
    "a relative path": (c("/s/lib/a.c"), c("./lib/a.c")),
    "clones": (c("/s/a.c", raw="step.cold"), c("/s/a.c", raw="step.isra.0")),
    "no line": (c("/s/a.c"), c(None)),
    "a grammar": (c("/s/parse.c"), c("/s/parse.y")),
    "constructors": (cpp("_ZN3BoxC1Ei"), cpp("_ZN3BoxC2Ei.constprop.0")),
    "an included body": (cpp("_ZN3BoxC2Ei"), cpp("_ZN3BoxC2Ei", file="/s/cases.h")),
    "tiers": (java("a.Jobs.churn"), java("a.Jobs.churn", kind="interpreted", flags=["inlined"])),
    "async": (dotnet("Shop.Cart::Add(int32)"), dotnet("Shop.Cart+<Add>d__2::MoveNext()")),
    "a specialised lambda": (java("a.J$$anonfun$f$1.apply", "J.f.<lambda>"),
                             java("a.J$$anonfun$f$1.apply$mcII$sp", "J.f.<lambda>")),
}


def pair(first, second, **more):
    return [stack(3, first), stack(1, second, **more)]


@pytest.mark.parametrize("case", TWO)
def test_namesakes_get_the_least_that_tells_them_apart(tmp_path, case):
    first, second, *labels = TWO[case]
    source = write(tmp_path / "in.jsonl", pair(first, second))
    for view in VIEWS if case in ("folders", "packages", "overloads") else ["folded", "table"]:
        assert own_shares(view, source) == dict(zip(labels, (75, 25))), view
    assert len(set(re.findall(r"^    .*", render("text", source), re.MULTILINE))) == 2
    assert changes(tmp_path, pair(first, second), pair(second, first)) == {
        labels[0]: (75, 25), labels[1]: (25, 75)}
    assert {each["frames"][0]["function"] for each in harness.stacks("report", source)} == {
        first["function"]}
    folded = render("folded", source)
    assert harness.symtool("report", "-", "-f", "folded", input=folded).stdout == folded


@pytest.mark.parametrize("case", ONE)
def test_one_function_has_one_row(tmp_path, case):
    source = write(tmp_path / "in.jsonl", pair(*ONE[case]))
    for view in "folded", "table":
        assert own_shares(view, source) == {ONE[case][0]["function"]: 100}, view


def test_only_what_is_shown_collides(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(1, c("/s/a.c"), c("/s/b.c", flags=["internal"])),
        stack(1, c("/s/c.c"), process="other")])
    assert own_shares("folded", source, "--process", "p") == {"step": 100}
    assert own_shares("folded", source, "--process", "p", "--show-internal") == {"a.c:step": 100}


def test_languages_collide_only_where_a_format_hides_them(tmp_path):
    source = write(tmp_path / "in.jsonl", pair(python("/app.py", "step"), c("/s/a.c")))
    assert render("folded", source) == "p;step 1\np;step_[p] 3\n"
    assert own_shares("pprof", source) == {"app.py:step": 75, "a.c:step": 25}
    assert render("folded", source.with_suffix(".pb.gz")) == render("folded", source)


@pytest.mark.parametrize("view", ["table", "speedscope", "pprof"])
def test_the_kernel_has_its_own_functions(tmp_path, view):
    source = write(tmp_path / "in.jsonl", pair(frame("step", "kernel"), c("/s/a.c")))
    assert own_shares(view, source) == {"kernel:step": 75, "step": 25}


def test_a_frame_that_fits_two_functions_joins_neither(tmp_path):
    source = write(tmp_path / "in.jsonl",
                   [stack(2, c("/s/a.c")), stack(1, c("/s/b.c")), stack(1, c(None))])
    assert own_shares("table", source) == {"a.c:step": 50, "b.c:step": 25, "step": 25}


def test_clones_of_a_global_function_are_one_wherever_they_lie(tmp_path):
    def at(address, name):
        return stack(1, frame(name, "cpp", raw=f"_Z{len(name)}{name}v.isra.0", module="/bin/app",
                              build_id="aa", address=hex(address)))

    source = write(tmp_path / "in.jsonl", [at(0x10, "get"), at(0x20, "put"), at(0x30, "get")])
    assert own_shares("table", source) == {"get": 67, "put": 33}


def test_thousands_of_namesakes(tmp_path):
    source = write(tmp_path / "in.jsonl", [
        stack(1, python(f"/lib/p{i}x/__init__.py", "<module>")) for i in range(20000)])
    assert set(render("folded", source).splitlines()) == {
        f"p;p{i}x/__init__.py:<module>_[p] 1" for i in range(20000)}


def test_report_merges_releases_but_not_services(tmp_path):
    def shares(first, second):
        return own_shares("table", write(tmp_path / "in.jsonl", pair(first, second, pid=2)))

    assert shares(python("/srv/v1/shop/views.py"), python("/srv/v2/shop/views.py")) == {
        "index": 100}
    assert shares(c(None, "/lib/libz.so.1", build_id="aa"),
                  c(None, "/usr/lib/libz.so.1.3", build_id="bb")) == {"step": 100}
    assert shares(python("/srv/orders/app/main.py"), python("/srv/users/app/main.py")) == {
        "orders/app/main.py:index": 75, "users/app/main.py:index": 25}


@pytest.mark.parametrize("old, new", [("/srv/v1", "/srv/v2"), ("/home/me/work", "/opt/site")])
def test_diff_matches_across_install_paths(tmp_path, old, new):
    def site(root, **counts):
        return [stack(count, python(f"{root}/{app}/views.py"), python(f"{root}/manage.py", "main"))
                for app, count in counts.items()]

    shop, blog = "shop/views.py:index", "blog/views.py:index"
    assert changes(tmp_path, site(old, shop=3, blog=1), site(new, shop=1, blog=3)) == {
        shop: (75, 25), blog: (25, 75)}
    assert changes(tmp_path, site(old, shop=1), site(new, shop=1, blog=3)) == {
        shop: (100, 25), blog: (0, 75)}
    assert changes(tmp_path, site(old, shop=1), site(new, shop=1)) == {"index": (100, 100)}
    assert changes(tmp_path, site(old, shop=1), site(new, blog=1)) == {
        shop: (100, 0), blog: (0, 100)}


def test_diff_matches_a_renamed_script_but_not_another_import(tmp_path):
    def run(*files):
        return [stack(1, python(file, "<module>")) for file in ("/lib/os.py", *files)]

    assert changes(tmp_path, run("/me/slow.py"), run("/me/fast.py")) == {
        "os.py:<module>": (50, 50), "fast.py:<module>": (50, 50)}
    assert changes(tmp_path, run("/lib/re.py"), run("/lib/ast.py")) == {
        "os.py:<module>": (50, 50), "re.py:<module>": (50, 0), "ast.py:<module>": (0, 50)}


def test_diff_matches_across_builds(tmp_path):
    def build(name, first, second):
        return [stack(count, c(file and f"/{name}/{file}", f"/bin/{name}", build_id=name))
                for file, count in (first, second) if count]

    assert changes(tmp_path, build("old", ("a.c", 3), ("b.c", 1)),
                   build("new", ("a.c", 1), ("b.c", 1))) == {
        "a.c:step": (75, 50), "b.c:step": (25, 50)}
    for before, after in ("slow.c", "fast.c"), (None, None), ("a.c", None):
        assert changes(tmp_path, build("old", (before, 1), (None, 0)),
                       build("new", (after, 1), (None, 0))) == {"step": (100, 100)}
    assert changes(tmp_path, [stack(1, cpp("_ZN3BoxC2Ei"))], [stack(1, cpp("_ZN3BoxC2Eii"))]) == {
        "Box::Box": (100, 100)}
    assert changes(tmp_path, [stack(1, TWO["lambdas"][0])], pair(*TWO["lambdas"][:2])) == {
        "Jobs.f.<lambda>": (100, 100)}


def threads_in(target, pattern):
    """For each label that matches, how many of the target's threads are in it."""
    found = Counter()
    for line in harness.symtool("dump", "-p", target.pid, "-f", "folded").stdout.splitlines():
        frames, count = line.rsplit(" ", 1)
        found.update({label: int(count) for label in re.sub(r"_\[\w+\]", "", frames).split(";")
                      if re.search(pattern, label)})
    return found


def test_python(tmp_path):
    folder = shutil.copytree(SOURCES, tmp_path / "site")
    lines = (folder / "manage.py").read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if "lambda" in line)
    with harness.Target(harness.DEBIAN_PYTHON, folder / "manage.py") as target:
        assert threads_in(target, "index|lambda") == {
            "shop/views.py:index": 1, "blog/views.py:index": 1,
            **{f"handlers.<locals>.<lambda>:{first + i}": n for i, n in enumerate([1, 1, 2])}}


def test_java(tmp_path):
    harness.run(jvms.tool(17, "javac"), "-d", tmp_path, *SOURCES.rglob("*.java"))
    with harness.Target(jvms.tool(17, "java"), "-XX:-UsePerfData", "-cp", tmp_path, "Main") as jvm:
        assert threads_in(jvm, "churn|Main.*lambda") == {
            "orders.Jobs.churn": 1, "users.Jobs.churn": 1,
            "Main.main.<lambda>#0": 1, "Main.main.<lambda>#1": 1}


@pytest.mark.parametrize("debug, shared, expected", [
    ("-g", False, {"reader.c:step": 1, "writer.c:step": 1, "relay": 2}),
    ("-g", True, {"reader.c:step": 1, "writer.c:step": 1, "relay": 2}),
    ("-g0", False, {"step#1": 1, "step#2": 1, "relay#1": 1, "relay#2": 1}),
    ("-g0", True, {f"{part}.so:{name}": 1 for part in ("reader", "writer")
                   for name in ("step", "relay")})])
def test_native(tmp_path, debug, shared, expected):
    parts = [tmp_path / (name + (".so" if shared else ".o")) for name in ("reader", "writer")]
    for part in parts:
        harness.run("gcc", debug, "-fPIC", "-shared" if shared else "-c",
                    SOURCES / f"{part.stem}.c", "-o", part)
    harness.run("g++", debug, "-std=c++17", "-pthread", "-Wl,--build-id", SOURCES / "main.cpp",
                *parts, "-o", tmp_path / "app")
    with harness.Target(tmp_path / "app") as target:
        assert threads_in(target, "step|relay|^draw") == {
            **expected, "draw(int)": 1, "draw(char const*, double)": 1}
