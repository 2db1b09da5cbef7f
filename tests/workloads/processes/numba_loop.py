import numba

@numba.njit(debug=True, _dbg_optnone=True, nogil=True)
def inner(count):
    total = 0
    for i in range(count):
        total = (total * 31 + i) % 1000003
    return total

@numba.njit(nogil=True)
def outer(count):
    return inner(count) + inner(count + 1)

def drive():
    outer(1)
    print("READY", flush=True)
    outer(1 << 60)

drive()
