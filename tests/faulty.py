"""Generators that misbehave, for specs to name as faulty.py:Class."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

HOARD = []
STRAY = "900.5"
"""The seconds that a stray child sleeps, by which it is known."""


class Careless:
    """It spoils its input and draws from NumPy's global state."""

    def fit(self, data, schema, seed):
        self.data = data.copy()
        data["age"] = -1

    def sample(self, n, seed):
        return self.data.sample(n, replace=True)


class Faulty(Careless):
    """It has its `fault` only when fitted on `rows` rows, so that its batch mates are sound."""

    def __init__(self, fault, rows=None):
        self.fault, self.rows = fault, rows

    def fit(self, data, schema, seed):
        if self.rows in (None, len(data)):
            getattr(self, self.fault)(data)
        super().fit(data, schema, seed)

    def raises(self, data):
        raise RuntimeError("boom 42")

    def quotes(self, data):
        print(data)
        print(data, file=sys.stderr)
        raise ValueError(f"bad row {data.iloc[0].to_dict()}")

    def exits(self, data):
        sys.exit(3)

    def hangs(self, data):
        ctypes.PyDLL(None).sleep(600)  # Native code that holds the GIL.

    def segfaults(self, data):
        ctypes.string_at(0)

    def hoards(self, data):
        for _ in range(40):
            HOARD.append(np.ones(10_000_000))

    def leaks(self, data):
        """Each cell is within its limit, but a process that is never replaced fills the machine."""
        assert len(HOARD) < 40, "the machine is full"
        HOARD.append(np.ones(5_000_000))
        time.sleep(0.05)

    def spawns(self, data):
        for escapes in (False, True):
            subprocess.Popen(["sleep", STRAY], start_new_session=escapes)

    def floods(self, data):
        for stream in (sys.stdout, sys.stderr):
            print(data.to_csv() * 2_000, file=stream)
        ctypes.CDLL(None).puts(data.to_csv().encode())

    def dawdles(self, data):
        time.sleep(0.05)


def faulty(fault, rows=None):
    """A spec's entry."""
    return {"name": fault, "use": f"{__file__}:Faulty", "params": {"fault": fault, "rows": rows}}


class Gated(Careless):
    """On `rows` rows it starts a child, touches `gate`.reached, and waits until `gate` exists."""

    def __init__(self, gate, rows):
        self.gate, self.rows = Path(gate), rows

    def fit(self, data, schema, seed):
        if len(data) == self.rows and not self.gate.exists():
            child = subprocess.Popen(["sleep", "300"])
            self.gate.with_suffix(".reached").touch()
            while not self.gate.exists():
                time.sleep(0.05)
            child.kill()
        super().fit(data, schema, seed)


class Counting(Careless):
    """It logs each fit, and reports the threads that it may use."""

    def __init__(self, log):
        self.log = log

    def fit(self, data, schema, seed):
        with open(self.log, "a") as file:
            file.write(f"{os.getpid()}\n")
        super().fit(data, schema, seed)

    def report(self):
        import threadpoolctl

        return {"threads": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}


class Heavy(Careless):
    """Its model is large and full of patients, and samples only once `gate` exists."""

    def __init__(self, gate):
        self.gate = Path(gate)

    def fit(self, data, schema, seed):
        self.ballast = data.to_csv().encode() * 8_000
        super().fit(data, schema, seed)

    def sample(self, n, seed):
        while not self.gate.exists():
            time.sleep(0.05)
        return super().sample(n, seed)
