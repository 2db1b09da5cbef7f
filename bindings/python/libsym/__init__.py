"""Names addresses, dumps a process's stacks, and samples processes, by way of libsym.so.1 and
libsym-sampler.so.1. The system's loader must be able to find those."""
from ._library import Error
from ._sampler import Sampler, Stats
from ._stacks import Frame, Stack
from ._symbolizer import Symbolizer

__all__ = ["Error", "Frame", "Sampler", "Stack", "Stats", "Symbolizer"]
