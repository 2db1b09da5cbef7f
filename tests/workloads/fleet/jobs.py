"""jobs.py PROGRAM FOLDER COUNT PAUSE [CGROUP]: a CI machine, where each job is a new binary that is
run once and deleted. With CGROUP, each job enters that by itself, as under `docker exec`."""
import subprocess
import sys
import time
from pathlib import Path

program, folder, count, pause, *cgroup = sys.argv[1:]
image = Path(program).read_bytes()
build_id = image.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12
print("READY", flush=True)
input()
for number in range(1, int(count) + 1):
    job = bytearray(image.replace(b"job_00000000", b"job_%08d" % number))
    job[build_id:build_id + 8] = number.to_bytes(8, "little")
    path = Path(folder, f"job_{number:08}")
    path.write_bytes(job)
    path.chmod(0o700)
    enter = (lambda: Path(*cgroup, "cgroup.procs").write_text("0")) if cgroup else None
    subprocess.run([path], check=True, preexec_fn=enter)
    path.unlink()
    time.sleep(float(pause))
print("DONE", flush=True)
input()
