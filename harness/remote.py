"""A results folder at a URL: its files, and the lease that stands in for a lock."""

import json
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from ..data import InputError
from ..data.urls import as_os_errors
from .repeating import repeating

OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "memory"}
"""They have no folders, and an upload appears whole or not at all."""
LEASE_SECONDS = 30.0
RENEWALS_A_LEASE = 6
_LEASES = ".leases"


def folder_at(url: str) -> Any:
    from upath import UPath

    with as_os_errors():
        # A cached listing would hide what another thread or machine has written since.
        cached = url.partition(":")[0] in OBJECT_STORES
        folder = UPath(url, use_listings_cache=False) if cached else UPath(url)
        folder.fs  # noqa: B018  It imports the store's library.
    return folder


def names(folder: Any) -> list[str]:
    with as_os_errors():
        folder.fs.invalidate_cache()
        return [name.rpartition("/")[2] for name in folder.fs.ls(folder.path, detail=False)]


def read(path: Any) -> bytes:
    with as_os_errors():
        return bytes(path.fs.cat_file(path.path))


def write(path: Any, content: bytes, new: bool = False) -> None:
    """A `new` file must not exist yet."""
    with as_os_errors():
        if path.protocol not in OBJECT_STORES:  # On S3 this would create a mistyped bucket.
            path.parent.mkdir(parents=True, exist_ok=True)
        if new or path.protocol in OBJECT_STORES:
            path.fs.pipe_file(path.path, content, **({"mode": "create"} if new else {}))
        else:
            draft = path.with_name(f".{path.name}.draft")
            path.fs.pipe_file(draft.path, content)
            path.fs.mv(draft.path, path.path)


def remove(path: Any) -> None:
    with suppress(FileNotFoundError), as_os_errors():
        path.fs.rm_file(path.path)


class Taken(Exception):
    """Another run has the folder."""


class Lease:
    """Leases are numbered files, and the highest counts. Only one run can create the next.

    Its holder renews it, so one that a killed run left lapses.
    """

    def __init__(self, folder: Any) -> None:
        self.folder, self._leases = folder, folder / _LEASES
        self._id, self._number, self._renewed = uuid.uuid4().hex, 0, 0.0
        self._lock = threading.Lock()

    def is_held(self) -> bool:
        return _in_force(self._latest()[1])

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()

        def renew() -> float:
            with suppress(OSError, Taken):  # The run's next write meets it too.
                self._renew()
            return LEASE_SECONDS / RENEWALS_A_LEASE

        try:
            with repeating(renew, LEASE_SECONDS / RENEWALS_A_LEASE):
                yield
        finally:
            with suppress(OSError, Taken):
                self._renew(seconds=0)

    def confirm(self) -> None:
        """Before a write: a run that was suspended or cut off may have been replaced."""
        try:
            if time.time() > self._renewed + LEASE_SECONDS / 2:
                self._renew()
        except Taken:
            raise InputError(
                f"another run has taken over {self.folder}, so this one has stopped writing. "
                "Let that one finish."
            ) from None

    def _acquire(self) -> None:
        number, terms = seen = self._latest()
        if _in_force(terms):
            if terms["machine"] == _machine():
                raise Taken
            print(f"Waiting to see if the last run on {self.folder} is alive.", file=sys.stderr)
            deadline = time.monotonic() + LEASE_SECONDS
            while _in_force(terms) and time.monotonic() < deadline:
                time.sleep(LEASE_SECONDS / 30)
                number, terms = latest = self._latest()
                if latest != seen and _in_force(terms):
                    raise Taken
        self._number = number + 1
        try:
            write(self._leases / str(self._number), self._terms(LEASE_SECONDS), new=True)
        except FileExistsError:
            raise Taken from None
        self._renew()
        remove(self._leases / str(number))

    def _renew(self, seconds: float | None = None) -> None:
        with self._lock:
            now = time.time()
            number, terms = self._latest()
            if (number, terms.get("id")) != (self._number, self._id):
                self._renewed = 0.0
                raise Taken
            terms = self._terms(LEASE_SECONDS if seconds is None else seconds)
            write(self._leases / str(number), terms)
            self._renewed = now

    def _terms(self, seconds: float) -> bytes:
        until = time.time() + seconds if seconds else 0
        terms = {"id": self._id, "machine": _machine(), "pid": os.getpid(), "until": until}
        return json.dumps({**terms, "born": psutil.Process().create_time()}).encode()

    def _latest(self) -> tuple[int, Any]:
        number = 0
        # One that has gone since the listing has a successor, which `_acquire` then runs into.
        with suppress(FileNotFoundError, ValueError):
            number = max(int(name) for name in names(self._leases) if name.isdecimal())
            return number, json.loads(read(self._leases / str(number)))
        return number, {}


def _in_force(terms: dict[str, Any]) -> bool:
    if terms.get("until", 0) < time.time():
        return False
    if terms["machine"] != _machine():
        return True
    try:
        process = psutil.Process(terms["pid"])
        reborn = abs(process.create_time() - terms["born"]) > LEASE_SECONDS
        return not reborn and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _machine() -> str:
    """Where a process number means the same. Containers may share a host's name."""
    space = ""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        space = boot.read() + os.readlink("/proc/self/ns/pid")
    return uuid.uuid5(uuid.NAMESPACE_DNS, socket.gethostname() + space).hex
