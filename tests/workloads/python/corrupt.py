"""Breaks its own list of frames under root > middle > leaf, then spins.

Usage: corrupt.py cycle|nowhere|code. The link from `middle` to `root` is made to point back at
`leaf` or at nothing, or `middle`'s code object is replaced by a number.
"""
import ctypes, sys

def words(address): return (ctypes.c_uint64 * 12).from_address(address)

def address_of(frame):
    if sys.version_info < (3, 11):
        return id(frame)
    return words(id(frame))[object.__basicsize__ // 8 + 1]  # f_frame

def leaf():
    frame = sys._getframe()
    middle, root = frame.f_back, frame.f_back.f_back
    members = words(address_of(middle))
    old, new = {"cycle": (address_of(root), address_of(frame)), "nowhere": (address_of(root), 4096),
                "code": (id(middle.f_code), id(0))}[sys.argv[1]]
    members[[word & ~3 for word in members].index(old)] = new
    print("READY", flush=True)
    while True: pass

def middle(): leaf()
def root(): middle()
root()
