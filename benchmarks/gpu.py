"""Fits a minute on one GPU, beside the ctgan package: `python benchmarks/gpu.py [DEVICE]`.

It needs no Ray. Without the ctgan package it times ours alone.
"""

import importlib.util
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from neural import colon, fit_and_sample

from synthgrid.data import Schema
from synthgrid.generators.neural.base import GPU_SHARE

FITS_A_PROCESS = 3
TARGET = 5


def working_times(name, device, ready):
    """When this process began and ended its fits. All start together, once all are warm."""
    frame = colon().frame
    schema = Schema.infer(frame)
    fit_and_sample(name, frame, schema, device, epochs=2)
    ready.wait(timeout=300)
    began = time.time()
    for _ in range(FITS_A_PROCESS):
        fit_and_sample(name, frame, schema, device)
    return began, time.time()


def fits_a_minute(name, device, processes):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        ready = manager.Barrier(processes)
        jobs = [pool.submit(working_times, name, device, ready) for _ in range(processes)]
        began, ended = zip(*(job.result() for job in jobs), strict=True)
    return 60 * processes * FITS_A_PROCESS / (max(ended) - min(began))


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    device = sys.argv[1] if sys.argv[1:] else "cuda"
    for name in ("ctgan", "tvae"):
        for processes in sorted({1, min(round(1 / GPU_SHARE), os.cpu_count())}):
            ours = fits_a_minute(name, device, processes)
            line = f"{name} on colon, {processes} at once on {device}: {ours:.1f} fits a minute"
            if importlib.util.find_spec("ctgan"):
                theirs = fits_a_minute(f"{name}-reference", device, processes)
                line += f"; the package {theirs:.1f}; {ours / theirs:.1f}x, aim {TARGET}x"
            print(line, flush=True)
