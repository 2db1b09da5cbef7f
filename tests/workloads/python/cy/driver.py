"""Prints Cython's own account of the way to its hot loop, then READY, and runs the loop."""
import asyncio, json, sys, traceback

from package import kernels

def fail(): raise ValueError

async def main():
    async def through_cython(): await kernels.middle(lambda: asyncio.sleep(600))
    task = asyncio.create_task(through_cython(), name="through Cython")  # noqa: F841
    await asyncio.sleep(0)
    try:
        kernels.run(1, fail)
    except ValueError:
        print("TRACEBACK", json.dumps([[entry.name, entry.lineno] for entry in
                                       traceback.extract_tb(sys.exc_info()[2])
                                       if entry.filename.endswith(".pyx")]))
    print("READY", flush=True)
    kernels.run(1 << 60, int)

asyncio.run(main())
