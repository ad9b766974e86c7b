"""Run a command. Print its wall time in seconds, and the peak MB of all its processes together."""

import contextlib
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path


def resident(pid):
    """In bytes, with its descendants. Pages that they share count for each."""
    with contextlib.suppress(OSError):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for each in lists for child in each.read_text().split()]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() + sum(map(resident, children))
    return 0


def watch(pid, readings):
    while True:
        time.sleep(0.25)
        readings.append(resident(pid))


if __name__ == "__main__":
    readings, start = [], time.perf_counter()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL) as process:
        threading.Thread(target=watch, args=(process.pid, readings), daemon=True).start()
    seconds = time.perf_counter() - start
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(seconds, max(largest, *readings, 0) / 2**20)
    sys.exit(process.returncode)
