"""workers.py COUNT: a server's forked workers, which each run varied code now and then."""
import ast
import difflib
import json
import os
import re
import sys
import time


def handle(source: str) -> None:
    tree = ast.dump(ast.parse(source))
    json.loads(json.dumps(re.findall(r"\w+", tree), indent=1))
    difflib.SequenceMatcher(None, tree[:600], tree[300:900]).ratio()


def serve() -> None:
    with open(__file__) as own:
        source = own.read()
    while True:
        handle(source)
        time.sleep(1.5)


for _ in range(int(sys.argv[1])):
    if not os.fork():
        serve()
print("READY", flush=True)
sys.stdin.read()
