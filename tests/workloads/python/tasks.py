"""Suspends asyncio tasks that are awaited in each usual way, prints what asyncio says of them, and
then READY. A task is named after how its parent awaits it."""
import asyncio, json, time

async def leaf(): await asyncio.sleep(600)
async def stream():
    yield await leaf()
async def consume():
    async for _ in stream(): pass

def child(name): return asyncio.create_task(leaf(), name=name)
async def direct(): await child("direct")
async def gather(): await asyncio.gather(child("gather"), child("gather ☃"))
async def wait(): await asyncio.wait([child("wait")])
async def wait_for(): await asyncio.wait_for(child("wait_for"), 600)
async def shield(): await asyncio.shield(child("shield"))
async def group():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(leaf(), name="group")

def awaits(coroutine):
    frames = []
    while frame := getattr(coroutine, "cr_frame", None):
        frames.insert(0, [frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno])
        coroutine = coroutine.cr_await
    return frames

async def main():
    kept = [asyncio.create_task(parent(), name="parent of " + parent.__name__)
            for parent in (direct, gather, wait, wait_for, shield, group)]
    kept += [asyncio.create_task(leaf()), asyncio.create_task(consume(), name="consumer"),
             asyncio.tasks._PyTask(leaf(), name="in Python"),
             asyncio.create_task(asyncio.sleep(0), name="done")]
    for _ in range(5):
        await asyncio.sleep(0)
    kept.append(child("not started"))
    print("TASKS", json.dumps({task.get_name(): awaits(task.get_coro())
                               for task in {*asyncio.all_tasks(), *kept}
                               if not task.done() and task is not asyncio.current_task()}))
    print("READY", flush=True)
    time.sleep(600)

asyncio.run(main())
