"""A Python service. Usage: service.py busy | prefork | waits | renamed"""
import os, sys, threading, time

def price(item): return sum(i * item for i in range(200))
def serve():
    while True: sorted(range(50), key=price)

def busy():
    print("READY", flush=True)
    serve()

def prefork():
    workers = [os.fork() or serve() for _ in range(2)]
    print("READY", *workers, flush=True)
    os.wait()

def take(lock): lock.acquire()
def doze():
    while True: time.sleep(0.05)

def waits():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=take, args=[lock], name="a name that only Python knows").start()
    threading.Thread(target=doze, name="dozer").start()
    print("READY", flush=True)
    sys.stdin.readline()

def renamed():
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=take, args=[lock], name="old")
    print("READY", flush=True)
    sys.stdin.readline()
    thread.start()
    print("BLOCKED", flush=True)
    sys.stdin.readline()
    thread.name = "new"
    print("RENAMED", flush=True)
    sys.stdin.readline()

globals()[sys.argv[1]]()
