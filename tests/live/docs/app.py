"""The manual's app.py: its main thread and one named like a web server's are busy until it is
ended."""
import os
import threading


def serve():
    while True:
        sorted(range(1000), key=str)


threading.Thread(target=serve, name="http-1", daemon=True).start()
print("READY", os.getpid(), flush=True)
serve()
