"""A small backup job: it reads, parses, compresses and sorts, so that Python, C and the kernel all
have work to show."""
import argparse, ast, ctypes, inspect, os, time, zlib

libc = ctypes.CDLL(None)
SOURCE = inspect.getsource(argparse)


class Archive:
    def __init__(self):
        self.zeros = os.open("/dev/zero", os.O_RDONLY)
        self.buffer = bytearray(1 << 20)

    def read_blocks(self):
        for _ in range(600):
            os.readv(self.zeros, [self.buffer])

    def make_keys(self):
        return [os.urandom(1 << 16) for _ in range(60)]

    def compress(self):
        return [zlib.compress(SOURCE.encode(), 9) for _ in range(2)]


def count_names(node):
    return isinstance(node, ast.Name) + sum(map(count_names, ast.iter_child_nodes(node)))


def index_source():
    return count_names(ast.parse(SOURCE))


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int), ctypes.POINTER(ctypes.c_int))
def compare_ids(left, right):
    return left[0] - right[0]


def sort_ids():
    ids = (ctypes.c_int * 3000)(*(i * 7919 % 3001 for i in range(3000)))
    libc.qsort(ids, len(ids), ctypes.sizeof(ctypes.c_int), compare_ids)


def main():
    archive = Archive()
    while time.process_time() < 3:
        archive.read_blocks()
        archive.make_keys()
        archive.compress()
        index_source()
        sort_ids()


main()
