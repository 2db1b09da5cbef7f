# cython: language_level=3
"""Each kind of Cython function, on the way to `callback`, which sees them in a traceback."""
cdef double spin(long rounds, callback) except? -1:
    cdef double total = 0
    cdef long i
    callback()
    for i in range(rounds):
        total += 1.0 / (i + 1)  # HOT
    return total


cpdef both_ways(rounds, callback):
    return spin(rounds, callback)


def first(): return spin(1, int)  # a second caller, so that `spin` is not inlined


def calc_sum(rounds, callback):  # its mangled name reads like a method `sum` of a class `calc`
    def inner():
        return globals()["both_ways"](rounds, callback)
    return inner()


cdef class grid:
    cdef public object rounds, callback

    def step(self):
        return calc_sum(self.rounds, self.callback)

    @property
    def area(self):
        return self.step()


class Plain:
    def produce(self, rounds, callback):
        cells = grid()
        cells.rounds, cells.callback = rounds, callback
        yield cells.area


def run(rounds, callback):
    key = lambda _: list(Plain().produce(rounds, callback))
    return sorted([0], key=key)


async def middle(inner):
    await inner()
