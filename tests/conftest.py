"""Test processes share the cores, so none may spin a pool of threads or starve Ray's workers."""

import os

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("RAY_worker_niceness", "0")

SLOWEST = ("test_grid", "test_processes", "test_chaos", "test_nodes", "test_tuning", "test_release")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left with one at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)
