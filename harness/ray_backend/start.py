"""Starting a Ray that no other machine can reach and that contacts none, or joining a cluster.

Left to its defaults, Ray listens on the network, probes cloud metadata addresses, and leaves
logs and spilled data in a folder that every user can read.
"""

import importlib.metadata
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import filelock
import joblib

from ...data import InputError

PRIVATE_LABEL = {"synthgrid": "private"}
"""Marks the node of an embedded Ray, which no other will join."""
_DRIVER_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the current folder, patient files and all.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
}
_LOOPBACK_ONLY = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_MARK = "SYNTHGRID_RAY_FOLDER"
_PREFIX = "synthgrid-"
_LONGEST_TEMP_DIR = 39
"""Ray adds up to 64 bytes to make socket paths, which may have 103."""


def worker_environment(threads: int = 1) -> dict[str, str]:
    counts = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"]
    counts += ["VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"]
    # A generator that walks a set of names must do so in one order on every worker.
    return {**dict.fromkeys(counts, str(threads)), "PYTHONHASHSEED": "0"}


@contextmanager
def connected(address: str | None, workers: int | None, wants_gpu: bool) -> Iterator[None]:
    """Ray, for the length of the block. One that the caller has started is used and left on."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        if address:
            raise InputError("this process is connected to Ray already. Leave out the address.")
        yield
    elif address in (None, "", "local"):
        with embedded(workers, _gpus() if wants_gpu else 0):
            yield
    else:
        with _joined(str(address)):
            yield


def _gpus() -> int:
    """Ray would also count those that this build of torch cannot use, such as Apple's."""
    if importlib.metadata.version("torch").endswith("+cpu"):  # To import it takes seconds.
        return 0
    return int(importlib.import_module("torch").cuda.device_count())


@contextmanager
def embedded(workers: int | None = None, gpus: int = 0) -> Iterator[Any]:
    """A private Ray on the loopback interface, which leaves no process or file behind."""
    cores = workers or joblib.cpu_count()  # In the workers' environment it would count one.
    with guarded() as (ray, folder):
        with starting_node(folder) as settings:
            context = _init(
                ray,
                address="local",
                num_cpus=cores,
                num_gpus=gpus,
                labels=PRIVATE_LABEL,
                _temp_dir=settings.pop("temp_dir"),
                **settings,
            )
        yield context


@contextmanager
def guarded() -> Iterator[tuple[Any, Path]]:
    """The ray module and a folder, for nodes that listen on loopback only and need a new token."""
    guards = {
        _LOOPBACK_ONLY: "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ADDRESS": None,
        "RAY_REDIS_ADDRESS": None,
        # A head that has opted out of usage reports may still send one that says so.
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
    }
    with private_folder() as folder, _ray(guards | {"RAY_TMPDIR": str(folder)}) as ray:
        yield ray, folder


@contextmanager
def starting_node(folder: Path) -> Iterator[dict[str, Any]]:
    """The settings for a node that starts in this block, and ends at the latest with `folder`."""
    # Without SPT_NOENV, Ray's processes overwrite their environment with their title.
    inherited = {_MARK: str(folder), "SPT_NOENV": "1", **worker_environment()}
    # No setting stops the dashboard's process from probing for a cloud, so it never starts.
    # (None, None) is what Ray's own function returns when the dashboard is unavailable.
    with (
        mock.patch("ray._private.services.start_api_server", return_value=(None, None)),
        mock.patch.dict(os.environ, inherited),
    ):
        yield {"include_dashboard": False, "temp_dir": str(folder / "r"), "resources": {"TPU": 0}}


def _init(ray: Any, **settings: Any) -> Any:
    """Ray's handler of SIGTERM prints a stack trace. Ours ends a run as Ctrl-C does."""
    own = signal.getsignal(signal.SIGTERM)
    # What workers print may hold patient rows, so it is not passed on.
    context = ray.init(**settings, log_to_driver=False, logging_level=logging.ERROR)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, own or signal.default_int_handler)  # SIG_DFL is 0.
    return context


@contextmanager
def _joined(address: str) -> Iterator[None]:
    mend = "Give the head node's host:port, or `auto` on a node of the cluster."
    if "://" in address:
        raise InputError(f"'{address}' is a Ray Client address, which cannot stream. {mend}")
    if address != "auto":
        host, _, port = address.rpartition(":")
        try:  # Ray itself would retry for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError, ValueError, OverflowError:
            raise InputError(f"no Ray cluster answers at '{address}'. {mend}") from None
    with _ray({}) as ray:
        try:
            _init(ray, address=address, runtime_env={"env_vars": worker_environment()})
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at '{address}': {error}") from None
        yield


@contextmanager
def _ray(environment: Mapping[str, str | None]) -> Iterator[Any]:
    """The ray module under `environment`. Afterwards the caller's process is as it was."""
    with ExitStack() as undo:
        undo.enter_context(mock.patch.dict(os.environ))
        for name, value in {**_DRIVER_ENVIRONMENT, **environment}.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        import ray
        from ray._private import ray_constants
        from ray._private.authentication_test_utils import reset_auth_token_state

        # Ray reads these once, and the caller or an earlier run may have imported it already.
        clustered = ray_constants.env_bool(_LOOPBACK_ONLY, not ray_constants.IS_WINDOWS_OR_OSX)
        undo.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", clustered))
        undo.enter_context(mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        undo.enter_context(mock.patch("ray._private.worker.print_to_stdstream", _pass_on))
        reset_auth_token_state()
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        undo.callback(ray.shutdown)
        yield ray


def _pass_on(notice: Mapping[str, Any], ignore_prefix: bool) -> None:
    """Ray would print its notices on stdout, among the results. A crash is in the results."""
    for line in notice["lines"]:
        if not line.startswith("A worker died"):
            print(f"Ray: {line}", file=sys.stderr)


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder that only this user can enter. Those left by a power cut are removed first."""
    parent = Path(tempfile.gettempdir())
    if len(bytes(parent / f"{_PREFIX}12345678" / "r")) > _LONGEST_TEMP_DIR:
        parent = Path("/tmp")
    # A folder gets its `r` only once it is locked, so one that is being set up is not touched.
    for stale in parent.glob(f"{_PREFIX}{'?' * 8}"):
        with suppress(filelock.Timeout, OSError):
            if stale.lstat().st_uid == os.getuid() and (stale / "r").is_dir():
                with filelock.FileLock(stale / "lock", blocking=False):
                    shutil.rmtree(stale)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    janitor = start_janitor(_MARK, str(folder), folder)
    try:
        with filelock.FileLock(folder / "lock"):
            yield folder
    finally:
        janitor.communicate(b".")


def start_janitor(name: str, value: str, *folders: Path) -> subprocess.Popen[bytes]:
    """Once this process ends or says so, it ends those with NAME=VALUE and deletes `folders`."""
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("_janitor.py"), name, value, *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not reach it.
    )
