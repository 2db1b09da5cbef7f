"""Keeps a CPU busy in one way, after printing READY. Usage: busy.py CASE [NUMBER]"""
import os, sys, threading, time

def ready(): print("READY", flush=True)

def spin(seconds=1e9):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000): pass

def zero():
    descriptor, buffer = os.open("/dev/zero", os.O_RDONLY), bytearray(1 << 20)
    ready()
    while True:
        os.readv(descriptor, [buffer])

def ping(n): return pong(n - 1) if n else bottom()
def pong(n): return ping(n - 1) if n else bottom()
def bottom():
    ready()
    while True: pass
def depth():
    sys.setrecursionlimit(2000)
    ping(int(sys.argv[2]) - 4)  # as many frames in all

def briefly():  # the second function is first seen after the process has gone
    def last(): spin(0.02)
    sorted([0.2], key=spin)
    last()

def second_copy():  # as when a static Python imports an extension that is linked against libpython
    import ctypes
    ctypes.CDLL(sys.argv[2])
    ready()
    sorted([1e9], key=spin)

def callbacks():
    def key(x): return -x
    def items(): yield from range(20)
    def twice(x): return 2 * x
    ready()
    while True:
        sorted(range(20), key=key)
        sum(items())
        list(map(twice, range(20)))

def 旋转_𠀀():
    exec(compile("def größe(): spin()\ngröße()", "päth/文件.py", "exec"), {"spin": spin})
def unicode():
    ready()
    旋转_𠀀()

def gil():
    import hashlib
    def hash_forever(data=bytes(1 << 24)):
        while True: hashlib.sha256(data)  # lets go of the GIL
    threading.Thread(target=hash_forever, name="hasher ☃", daemon=True).start()
    ready()
    spin()

def matrix():
    import numpy
    a = numpy.ones((400, 400))
    ready()
    while True:
        a @ a

def greenlets():
    from greenlet import greenlet
    def left():
        while True: spin(0.002); second.switch()
    def right():
        while True: spin(0.002); first.switch()
    def nested(n): return list(map(nested, [n - 1])) if n else first.switch()
    first, second = greenlet(left), greenlet(right)
    ready()
    nested(3)

def in_subinterpreter():
    from concurrent import interpreters
    interpreters.create().exec("def in_sub():\n print('READY', flush=True)\n while True: pass\n"
                               "in_sub()")

def brief(): spin(0.05)
def spawned(): spin(0.3)
def forked(): spin(0.3)
def family():
    import multiprocessing, select
    ready()
    while not select.select([0], [], [], 0)[0]: pass  # until a line of input
    for number in range(6):
        thread = threading.Thread(target=brief, name="brief-%d" % number)
        thread.start()
        thread.join()
    for method, target in ("fork", forked), ("spawn", spawned):
        worker = multiprocessing.get_context(method).Process(target=target)
        worker.start()
        worker.join()

if __name__ == "__main__":
    globals()[sys.argv[1]]()
