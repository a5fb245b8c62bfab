"""The command as a process: its sockets, signals, locks and clusters."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import joblib
import pandas as pd
import psutil
import pytest
from helpers import ROLES, trial, untimed, write_spec
from machines import COMMAND, alive, command, wait_for

import synthgrid
from synthgrid.harness.ray_backend.start import embedded, private_folder

FAULTY = Path(__file__).with_name("faulty.py")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a spec whose run stalls until `gate` exists, and its undisturbed scores."""
    folder = tmp_path_factory.mktemp("study")
    trial().to_csv(folder / "trial.csv", index=False)
    gated = {"use": f"{FAULTY}:Gated", "params": {"gate": str(folder / "gate"), "rows": 100}}
    write_spec(
        folder,
        generators=[gated, "sequential-trees", "bayesian-network"],
        datasets=[{"path": "trial.csv", **ROLES}],
        r=[0.2, 0.5],
        seeds=4,
    )
    (folder / "gate").touch()
    done = command("run", folder / "spec.yaml", "--out", folder / "calm", "--workers", 1, cwd="/")
    assert done.returncode == 0, done.stderr
    assert "sequential-trees" in done.stdout
    assert "left" in done.stderr
    return folder, untimed(synthgrid.load(folder / "calm"))


@contextmanager
def stalled(folder, out, start=COMMAND):
    """A live run that has stored some cells, with all its processes and its Ray folder."""
    for name in ("gate", "gate.reached"):
        (folder / name).unlink(missing_ok=True)
    arguments = [*start, "run", folder / "spec.yaml", "--out", out, "--workers", "2"]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = psutil.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True)
    signal.signal(signal.SIGINT, before)
    family = []
    try:
        wait_for(lambda: (folder / "gate.reached").exists() and len(synthgrid.load(out)))
        family = process.children(recursive=True)
        words = (word for child in family for word in child.cmdline())
        temp = next(word for word in words if word.startswith("--temp_dir=")).partition("=")[2]
        yield process, family, Path(temp).parent
    finally:
        (folder / "gate").touch()
        for leftover in alive([process, *family]):
            leftover.kill()
        process.communicate()


def assert_private(process, family, temp):
    sockets = [s for member in alive([process, *family]) for s in member.net_connections()]
    assert sum(s.status == psutil.CONN_LISTEN for s in sockets) >= 4
    for end in (end for s in sockets for end in (s.laddr, s.raddr) if end):
        address = ipaddress.ip_address(end.ip)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    # The dashboard's process is the one that probes for a cloud.
    assert not any("dashboard.py" in " ".join(member.cmdline()) for member in alive(family))
    assert temp.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(study, tmp_path, how):
    folder, expected = study
    with stalled(folder, tmp_path) as (process, family, temp):
        assert_private(process, family, temp)
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) == 130
            assert "the same command resumes" in process.stderr.read()
        else:
            process.kill()
        wait_for(lambda: not alive(family), 30)
        assert not temp.exists()
    stored = synthgrid.load(tmp_path)
    status = synthgrid.status(tmp_path)
    assert 0 < status.done < status.cells
    assert not status.running
    resumed = command("run", folder / "spec.yaml", "--out", tmp_path)
    assert f"{status.cells - status.done} computed now" in resumed.stderr
    scores = synthgrid.load(tmp_path)
    pd.testing.assert_frame_equal(untimed(scores), expected)
    assert len(scores.merge(stored)) == len(stored)
    assert len(pd.read_parquet(tmp_path / "scores")) == len(scores)


def test_a_live_run_is_on_loopback_only_and_holds_its_folder(study, tmp_path):
    """Also if Ray was imported before the guards were set."""
    folder, expected = study
    start = [sys.executable, "-c", "import ray; from synthgrid.harness.cli import app; app()"]
    with stalled(folder, tmp_path, start) as (process, family, temp):
        assert_private(process, family, temp)
        second = command("run", folder / "spec.yaml", "--out", tmp_path)
        assert second.returncode == 2
        assert "another run is writing" in second.stderr
        assert "(running)" in command("status", tmp_path).stdout
        assert "unfinished" in command("leaderboard", tmp_path).stdout
        (folder / "gate").touch()
        assert process.wait(90) == 0
        wait_for(lambda: not alive(family), 30)
    pd.testing.assert_frame_equal(untimed(synthgrid.load(tmp_path)), expected)


def test_a_run_on_an_address_gives_the_same_scores(study, tmp_path):
    folder, expected = study
    before = dict(os.environ)
    with embedded(2) as cluster:
        address = cluster.address_info["gcs_address"]
        done = command("run", folder / "spec.yaml", "--out", tmp_path, "--address", address)
    assert done.returncode == 0, done.stderr
    assert dict(os.environ) == before
    pd.testing.assert_frame_equal(untimed(synthgrid.load(tmp_path)), expected)


def test_an_address_that_does_not_answer_is_refused(study, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(synthgrid.InputError, match="no Ray cluster answers"):
            synthgrid.run(study[0] / "spec.yaml", tmp_path, address=address)


def test_a_script_runs_twice_and_resumes_a_class_of_its_own(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import synthgrid\n"
        "class Mine:\n"
        "    def fit(self, data, schema, seed):\n"
        "        self.data = data[[c for c in data if c not in {'a', 'b', 'c'}]]\n"
        "    def sample(self, n, seed):\n"
        "        return self.data.sample(n, replace=True, random_state=seed)\n"
        "for out in 'ab':\n"
        "    spec = {'generators': [Mine], 'datasets': ['veteran'], 'r': 0.2, 'seeds': 1}\n"
        "    done = synthgrid.run(spec, out)\n"
        "    print(done.computed, done.status.failed)\n"
    )
    runs = [subprocess.check_output([sys.executable, script], cwd=tmp_path) for _ in range(2)]
    assert runs == [b"3 0\n3 0\n", b"0 0\n0 0\n"]


def test_the_folder_of_a_run_that_nothing_cleaned_up_goes_at_the_next_start():
    with embedded(1) as cluster:
        live = Path(cluster.address_info["session_dir"]).parents[1]
        stale = Path(tempfile.mkdtemp(prefix="synthgrid-", dir=live.parent))
        (stale / "r").mkdir()
        with private_folder():
            assert live.exists()
            assert not stale.exists()


def test_a_private_ray_has_every_core_unless_told_otherwise():
    cores = joblib.cpu_count()
    with embedded():
        assert sys.modules["ray"].cluster_resources()["CPU"] == cores
