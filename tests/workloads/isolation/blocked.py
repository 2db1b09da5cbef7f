"""blocked.py COUNT: so many threads that wait for ever."""
import sys
import threading


def park(event: threading.Event) -> None:
    event.wait()


threading.stack_size(256 << 10)
never = threading.Event()
for number in range(int(sys.argv[1])):
    threading.Thread(target=park, args=(never,), name=f"parked-{number}", daemon=True).start()
print("READY", flush=True)
sys.stdin.read()
