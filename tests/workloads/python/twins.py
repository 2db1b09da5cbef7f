"""Loads functions of one name from different files, so that all their addresses are reused.

Real stacks are call_K > work in twin_K.py, on line 3 + K, for one K in 0..3.
"""
import marshal, time

SOURCE = "def work():\n end = now() + 0.02\n%s while now() < end: pass\n"
IMAGES = [marshal.dumps(compile(SOURCE % ("\n" * k), "twin_%d.py" % k, "exec")) for k in range(4)]

def load(k):
    space = {"now": time.perf_counter}
    exec(marshal.loads(IMAGES[k]), space)
    return space

def call_0(): s = load(0); s["work"](); s.clear()
def call_1(): s = load(1); s["work"](); s.clear()
def call_2(): s = load(2); s["work"](); s.clear()
def call_3(): s = load(3); s["work"](); s.clear()

print("READY", flush=True)
while True:
    call_0(); call_1(); call_2(); call_3()
