"""The devices that a kernel can run on. Each kind is a folder, with a file for each process:

    device.py   a `Device`, for the daemon: finds it and reads its state, without torch
    stage.py    a `Stage`, for the judge: moves inputs and outputs through the shared memory
    gate.py     a `Gate`, for the worker: holds the kernel back until the clock starts
    heap.c      for the worker: makes torch allocate from the shared memory

The files of those names beside this one are the interfaces. `discovery.KINDS` lists the folders.
One that can seal also has a `Recorder` for the worker and a `Player` for the replayer. Their
interfaces are in `replay.py`, and what passes from one to the other is in `plan.py`.
"""
