"""Real processes for the tests: the command, and a Ray of several nodes on the loopback."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import chdir, contextmanager, suppress
from unittest import mock

import psutil
import pytest

from synthgrid.harness.ray_backend.start import guarded, starting_node

COMMAND = [sys.executable, "-m", "synthgrid"]
LONG = bool(os.environ.get("LONG_CHAOS"))
long_only = pytest.mark.skipif(not LONG, reason="it runs under `make chaos`")
WITNESS = b"Lyon"
"""A value in the rows of `helpers.trial`."""
# A killed node refuses connections, so it is missed in 2 s. A busy one may miss five times 3 s.
SETTINGS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 400,
    "health_check_timeout_ms": 3_000,
    "worker_niceness": 0,  # Or the tests that run beside these would leave them no time.
}


def command(*arguments, **options):
    arguments = [*COMMAND, *map(str, arguments)]
    seconds = 1500 if LONG else 300
    return subprocess.run(arguments, capture_output=True, text=True, timeout=seconds, **options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(processes):
    def running(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(running, processes))


def files_with_patients(folder):
    def holds(path):
        with suppress(OSError):
            return path.is_file() and WITNESS in path.read_bytes()

    return [*filter(holds, folder.rglob("*"))]


def started_under(folder, word=None):
    """The processes that name `folder` in their environment, and `word` in their command."""

    def ours(process):
        with suppress(psutil.Error):
            named = any(value.startswith(str(folder)) for value in process.environ().values())
            return named and word in (None, *process.cmdline())

    return alive(filter(ours, psutil.process_iter()))


def in_background(function, *arguments, **named):
    """A node dies with the thread that starts it, so it is the run that leaves the main one."""
    future = Future()

    def call():
        try:
            future.set_result(function(*arguments, **named))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


class Machines:
    def __init__(self, folder):
        from ray.cluster_utils import Cluster

        self.folder, self._cluster = folder, Cluster(shutdown_at_exit=False)
        self.gpus = {}
        self.add(cpus=0, _system_config=SETTINGS, no_monitor=True)
        self.address = self._cluster.address

    @property
    def nodes(self):
        """By their identifiers, without the head."""
        return {node.node_id: node for node in self._cluster.worker_nodes}

    def add(self, cpus=1, gpus=0, path=None, **more):
        """Ray takes the count of GPUs on trust. The node looks for modules in `path` first."""
        paths = filter(None, [path and str(path), os.environ.get("PYTHONPATH")])
        environment = {"PYTHONPATH": os.pathsep.join(paths)}
        with starting_node(self.folder) as settings, mock.patch.dict(os.environ, environment):
            os.environ.pop("CUDA_VISIBLE_DEVICES", None)
            node = self._cluster.add_node(num_cpus=cpus, num_gpus=gpus, **settings, **more)
        self.gpus[node.node_id] = gpus
        return node.node_id

    def processes(self, node):
        started = (
            entry.process for own in self.nodes[node].all_processes.values() for entry in own
        )
        parents = [psutil.Process(process.pid) for process in started]
        return [*parents, *(child for p in parents for child in p.children(recursive=True))]

    def workers(self, node):
        def is_worker(process):
            with suppress(psutil.Error):
                return (
                    process.cmdline()[0].startswith("ray::") and "Agent" not in process.cmdline()[0]
                )

        return [*filter(is_worker, alive(self.processes(node)))]

    def kill(self, node):
        """As by a power cut: nothing on it says goodbye."""
        for process in self.processes(node):
            with suppress(psutil.Error):
                process.kill()
        self._cluster.remove_node(self.nodes[node], allow_graceful=False)

    def close(self):
        for node in self.nodes:
            self.kill(node)
        self._cluster.remove_node(self._cluster.head_node, allow_graceful=False)
        self._cluster.shutdown()


@contextmanager
def cluster():
    """A head with no CPUs and two nodes of one, joined by this process and open to its children."""
    with guarded() as (ray, folder):
        (folder / "ray").mkdir()  # The head notes its address there, under RAY_TMPDIR.
        machines = Machines(folder)
        try:
            machines.add()
            machines.add()
            with chdir(folder):  # Ray puts the current folder first on every worker's path.
                ray.init(address=machines.address, log_to_driver=False, logging_level="ERROR")
            yield machines
        finally:
            ray.shutdown()
            machines.close()
