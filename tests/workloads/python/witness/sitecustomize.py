"""The interpreter's own account of a workload, which this folder on PYTHONPATH adds to it.

WITNESS=stacks  answers each line of input with every thread's traceback
WITNESS=calls   prints every call that the workload makes in three rounds of its loop, and exits
"""
import json, os, sys, threading

def describe(frame):
    code = frame.f_code
    return [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]

def traceback(frame):
    frames = []
    while frame:
        frames.append(describe(frame))
        frame = frame.f_back
    return frames

def answer():
    while os.read(0, 1):
        frames = sys._current_frames()
        stacks = {thread.name: traceback(frames[thread.ident]) for thread in threading.enumerate()
                  if thread is not threading.current_thread()}
        os.write(1, b"STACKS %s\n" % json.dumps(stacks).encode())

calls, rounds = set(), []

def note_call(frame, event, argument):
    if event != "call" or not frame.f_back:
        return
    calls.add((*describe(frame.f_back), *describe(frame)[:2]))
    if frame.f_code.co_name == "unified_diff" and frame not in rounds:
        rounds.append(frame)
        if len(rounds) > 3:
            print("CALLS", json.dumps(list(calls)), flush=True)
            os._exit(0)

mode = os.environ.pop("WITNESS", None)
if mode == "stacks":
    threading.Thread(target=answer, name="witness", daemon=True).start()
elif mode == "calls":
    sys.setprofile(note_call)
