"""Spins until its input has a line, which is the status to exit with. Before it exits, it writes
more than a pipe holds to each file that it is given. Usage: obedient.py PID_FILE [FILE...]"""
import os
import select
import sys


def main():
    with open(sys.argv[1], "w") as file:
        print(os.getpid(), file=file)
    while not select.select([0], [], [], 0)[0]:
        sum(range(20000))
    for path in sys.argv[2:]:
        with open(path, "w") as file:
            file.write("begin a\nend a\n" * 50000)
    sys.exit(int(sys.stdin.readline()))


main()
