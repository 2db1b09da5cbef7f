"""Spins on one CPU for so much CPU time, and reports the time that it spun and used in all.
Usage: pinned.py CPU SECONDS"""
import os
import sys
import time


def spin(seconds):
    goal = time.process_time() + seconds
    while time.process_time() < goal:
        sum(range(2000))


def main():
    os.sched_setaffinity(0, {int(sys.argv[1])})
    began = time.process_time()
    spin(float(sys.argv[2]))
    print("SPUN", os.getpid(), time.process_time() - began, time.process_time(), flush=True)


main()
