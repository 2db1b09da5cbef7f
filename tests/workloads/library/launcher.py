"""Usage: launcher.py SECONDS COMMAND...   Works for that much CPU time, then runs the command."""
import subprocess
import sys
import time


def python_work(seconds):
    while time.process_time() < seconds:
        sum(range(1000))


python_work(float(sys.argv[1]))
subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
