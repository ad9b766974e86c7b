"""How often the gate is right, on a GPU: python -m tests.benchmarks.gate [TIMES]

A sum of rows is gated at 3% against itself, and so is a copy that spins for 5% of its time.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from ledger.local import keyfiles
from tests.benchmarks.commands import command, reply

DEFINITION = {
    "name": "row_sum",
    "axes": {},
    "inputs": {"x": {"shape": ["4096", "8192"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["4096"], "dtype": "float32"}},
    "reference": "def run(x): return x.sum(-1)",
}
KERNEL = """#!POPCORN leaderboard row_sum
import torch

def custom_kernel(data):
    torch.cuda._sleep({cycles})
    return torch.sum(data[0], -1, out=data[1])
"""
LEAST_CYCLES = 200  # Both kernels spin, so that they make the same launches.
SLOWDOWN = 0.05


def prepare():
    """Admit the problem, write both kernels, and return the baseline's revision."""
    Path("row_sum").mkdir()
    Path("row_sum/definition.json").write_text(json.dumps(DEFINITION))
    Path("row_sum/workload.jsonl").write_text('{"axes": {}, "inputs": {}}')
    Path("same.py").write_text(KERNEL.format(cycles=LEAST_CYCLES))
    with ThreadPoolExecutor() as pool:
        trial = pool.submit(reply, "attestor", "try", "same.py", "--problem", "./row_sum")
        reply("ledger", "init", "--with-attestor")
        reply("ledger", "admit", "./row_sum")
        baseline = reply("ledger", "submit", "same.py")["implementation"]
    ns, mhz = trial.result()["sealedNs"], trial.result()["smClockMhz"]
    print(f"The kernel takes {ns / 1000:.2f} µs at {mhz} MHz.")
    more_cycles = round(SLOWDOWN * ns * mhz / 1000)
    Path("slower.py").write_text(KERNEL.format(cycles=LEAST_CYCLES + more_cycles))
    return baseline


def exit_codes(kernel, baseline, times):
    gate = command("ledger", "submit", kernel, "--baseline", baseline, "--max-slowdown", "3%")
    for _ in range(times):
        done = subprocess.run(gate, capture_output=True, text=True)
        speedup = json.loads(done.stdout or "{}").get("speedup")
        print(f"{kernel}: exit {done.returncode}, {speedup or done.stdout + done.stderr}")
        yield done.returncode


def main(times="20"):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        baseline = prepare()
        # With the key in its place, each waiting `submit` would start an attestor of its own.
        key = keyfiles.in_ledger(Path(".kledger"), "attestor").rename("attestor.pem")
        attest = command("attestor", "run", "--key", key)
        with subprocess.Popen(attest) as daemon, ThreadPoolExecutor() as pool:
            try:  # The two series run side by side, so that the daemon always has a job.
                series = {k: exit_codes(k, baseline, int(times)) for k in ("same.py", "slower.py")}
                for kernel, codes in zip(series, pool.map(Counter, series.values()), strict=True):
                    print(f"Exit codes of {kernel}: {dict(codes)}")
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
