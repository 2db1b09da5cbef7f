"""Tasks and greenlets that wait in known places, after printing READY. Usage: awaiting.py CASE"""
import asyncio, json, sys, threading, time, traceback, types

def ready(): print("READY", flush=True)

async def deep(): await asyncio.sleep(600)

async def stream():
    await deep()
    yield 1

class Proxy:  # as tracers wrap a coroutine
    def __init__(self, inner): self.inner = inner
    def __await__(self): return self
    def __iter__(self): return self
    def __next__(self): return self.inner.send(None)

@types.coroutine
def relay(box):
    while True:
        yield box[0].send(None)

async def by_anext(): await anext(stream(), None)  # noqa: F821
async def by_proxy(): await Proxy(deep())
async def by_relay(): await relay([deep()])
async def by_python_future(): await asyncio.futures._PyFuture()

async def foreign():
    cases = [by_proxy, by_relay, by_python_future] + [by_anext] * (sys.version_info >= (3, 10))
    kept = [asyncio.create_task(case(), name=case.__name__) for case in cases]  # noqa: F841
    await asyncio.sleep(0)
    ready()
    await asyncio.sleep(600)

async def query(): await asyncio.sleep(0.03)
async def cache(): await asyncio.sleep(0.01)
async def handler():
    while True:
        await query()
        await cache()

async def shares():
    ready()
    await asyncio.gather(*(handler() for _ in range(5)))

# Coroutines of one size, which are freed and made all the time at each other's addresses.
async def left_leaf(): await asyncio.sleep(0)
async def right_leaf(): await asyncio.sleep(0)
async def left_inner(): await left_leaf()
async def right_inner(): await right_leaf()
async def left():
    for _ in range(3): await left_inner()
async def right():
    for _ in range(3): await right_inner()

async def churn():
    ready()
    while True:
        await asyncio.gather(*(side() for side in (left, right) * 4))

def gil():
    def spin():
        while True: pass
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=lock.acquire, name="locked", daemon=True).start()
    threading.Thread(target=spin, name="rival", daemon=True).start()
    ready()
    spin()

def greenlets():
    from greenlet import getcurrent, greenlet
    class Named(greenlet):
        def run(self): through_c()
    def leave(_=None): getcurrent().parent.switch()
    def through_c(): sorted([0], key=leave)
    def plain(): leave()
    def park():
        print("GREENLETS", json.dumps([
            [[frame.f_code.co_name, line] for frame, line in traceback.walk_stack(each.gr_frame)]
            for each in (main, first, second)]))
        ready()
        time.sleep(600)
    main, first, second, dead, unstarted = getcurrent(), greenlet(plain), Named(), greenlet(int), \
        greenlet(plain)  # noqa: F841
    second.name = "named ☃"
    for each in (first, second, dead):
        each.switch()
    greenlet(park).switch()

started = globals()[sys.argv[1]]()
if started:
    asyncio.run(started)
