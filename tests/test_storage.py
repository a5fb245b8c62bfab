"""The results folder: merging, readers beside a writer, leases, URLs, and slow or ended runs."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import faulty
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from buckets import local_bucket
from helpers import ROLES, cli, entry, trial, write_spec
from machines import COMMAND, wait_for

import synthgrid
from synthgrid.data import load_dataset
from synthgrid.data.urls import without_secrets
from synthgrid.generators import Traits
from synthgrid.harness import files, parts, remote, store
from synthgrid.harness.grid import build_grid
from synthgrid.harness.manifest import describe
from synthgrid.harness.spec import read_spec
from synthgrid.tasks import Score

LABELS = {"task": "t", "dataset": "d", "generator": "g", "key": "k"}
SCORES = [Score("a", 1.0), Score("b", 2.0)]


def plan(seeds=200):
    return store.Plan({"series": [{**LABELS, "r": [0.2]}], "seeds": [*range(seeds)]})


def rows_a_cell(folder):
    cells = [cell for _, cell in store.current(folder, plan())]
    return np.bincount(np.concatenate([np.zeros(0, int), *cells])).tolist()


def write(folder, seeds):
    writer = store.Writer(folder)
    for seed in seeds:
        writer.add(LABELS, 0.2, seed, SCORES)
        writer.flush()


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(store, "ROWS_A_PART", 1)
    monkeypatch.setattr(parts, "MOST_LOOSE", 4)
    monkeypatch.setattr(parts, "FULL_ROWS", 20)


@pytest.fixture(scope="module")
def bucket():
    with local_bucket() as found:
        yield found


@pytest.fixture
def at_s3(bucket):
    return files.results_folder(f"{bucket[1]}/{uuid.uuid4().hex}")


@pytest.fixture(params=["disk", "s3", "renaming"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "renaming":  # As on a file server, where an upload is seen as it grows.
        monkeypatch.setattr(remote, "OBJECT_STORES", ())
        return files.results_folder(f"memory://{uuid.uuid4().hex}")
    return tmp_path if request.param == "disk" else request.getfixturevalue("at_s3")


def test_a_reader_beside_a_writer_gets_each_stored_cell_once(tmp_path):
    writing = threading.Thread(target=write, args=(tmp_path, range(200)))
    writing.start()
    stored = 0
    while writing.is_alive():
        counts = rows_a_cell(tmp_path)
        assert counts[:stored] == [2] * stored
        assert set(counts) <= {0, 2}
        stored = [*counts, 0].index(0)
    assert rows_a_cell(tmp_path) == [2] * 200
    assert len(files.names(tmp_path / "scores")) == 20
    table = pd.read_parquet(tmp_path / "scores")
    assert (len(table), table["metric"].dtype) == (400, object)


def test_a_reader_follows_parts_that_are_merged_under_it(folder):
    write(folder, range(3))
    reader = store.current(folder, plan())
    first = next(reader)
    write(folder, [3])
    assert len(files.names(folder / "scores")) == 1
    assert sorted(np.concatenate([cell for _, cell in (first, *reader)])) == sorted([*range(4)] * 2)


@pytest.mark.parametrize("removed", range(4))
def test_a_merge_that_is_cut_off_is_read_once_and_mended(tmp_path, monkeypatch, removed):
    def remove(path, left=iter(range(removed))):  # noqa: B008
        next(left)
        path.unlink()

    with monkeypatch.context() as patch:
        patch.setattr(files, "remove", remove)
        with pytest.raises(StopIteration):
            write(tmp_path, range(4))
    (tmp_path / "scores/.x.synthgrid-draft").touch()
    assert len(pd.read_parquet(tmp_path / "scores")) == 16 - 2 * removed
    assert rows_a_cell(tmp_path) == [2] * 4
    stored, archived = store.retire(tmp_path, plan())
    assert (stored.sum(), archived) == (4, 0)
    assert sorted(pd.read_parquet(tmp_path / "scores")["seed"]) == sorted([*range(4)] * 2)
    assert not [*tmp_path.glob("scores/.*")]


def test_many_short_runs_and_changes_of_spec_leave_few_files(tmp_path):
    for seed in range(12):
        write(tmp_path, [seed])
    for seeds in range(11, 0, -1):
        assert store.retire(tmp_path, plan(seeds))[1] == 1
    assert len([*tmp_path.glob("*/*")]) <= 4
    stored, _ = store.retire(tmp_path, plan())
    store.restore(tmp_path, plan(), stored)
    assert (stored.sum(), rows_a_cell(tmp_path)) == (12, [2] * 12)


def test_files_are_private_in_an_open_folder_under_any_umask(tmp_path):
    tmp_path.chmod(0o755)
    before = os.umask(0)
    try:
        with files.claimed(tmp_path):
            write(tmp_path, range(2))
            store.retire(tmp_path, plan(1))
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o600, 0o700}


def test_a_folder_takes_one_run_at_a_time(folder):
    for _ in range(2):
        assert not files.is_claimed(folder)
        with files.claimed(folder):
            assert files.is_claimed(folder)
            with pytest.raises(synthgrid.InputError, match="another run"), files.claimed(folder):
                pass


def test_to_look_for_a_run_writes_nothing(tmp_path):
    assert not files.is_claimed(tmp_path)
    assert not files.names(tmp_path)


def test_a_lack_of_memory_is_no_damage(tmp_path, monkeypatch):
    def refuse(table):
        raise pa.ArrowMemoryError

    write(tmp_path, range(1))
    monkeypatch.setattr(parts, "coded", refuse)
    with pytest.raises(MemoryError):
        store.retire(tmp_path, plan())
    assert files.names(tmp_path) == ["scores"]


def test_a_slow_fit_of_a_quick_generator_has_the_whole_timeout(tmp_path, monkeypatch):
    class Slow:
        traits = Traits(seconds=0.001)

        def fit(self, data, schema, seed):
            self.data = data
            time.sleep(2)

        def sample(self, n, seed):
            return self.data.sample(n, replace=True, random_state=seed)

    monkeypatch.setattr("synthgrid.harness.ray_backend.scheduler.SILENT_SECONDS", 0.1)
    spec = {"generators": [Slow], "datasets": [entry()], "r": [0.2], "seeds": 1}
    assert synthgrid.run(spec, tmp_path, workers=1).status.failed == 0


def test_sigterm_ends_a_run_as_ctrl_c_does(tmp_path):
    trial().to_csv(tmp_path / "trial.csv", index=False)
    gated = {"use": f"{faulty.__file__}:Gated", "params": {"gate": f"{tmp_path}/gate", "rows": 100}}
    datasets = [{"path": "trial.csv", **ROLES}]
    spec = write_spec(tmp_path, generators=[gated], datasets=datasets, r=[0.5], seeds=1)
    arguments = [*COMMAND, "run", spec, "--out", tmp_path / "out", "--workers", "1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for((tmp_path / "gate.reached").exists)
            process.terminate()
            printed = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "SIGTERM" in printed) == (130, False)
    assert "the same command resumes" in printed


def test_of_two_runs_that_start_together_one_is_refused(at_s3, monkeypatch):
    with files.claimed(at_s3), monkeypatch.context() as patch:
        patch.setattr(remote.Lease, "_latest", lambda self: (0, {}))  # It looked a moment earlier.
        with pytest.raises(synthgrid.InputError, match="another run"), files.claimed(at_s3):
            pass


def leave_lease(folder, number=1, **terms):
    terms = {"id": "other", "machine": "other", "until": time.time() + 0.5, **terms}
    remote.write(folder / f".leases/{number}", json.dumps(terms).encode())


def test_the_lease_of_a_killed_run_is_taken_over(at_s3, capsys):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as gone:
        pass
    leave_lease(at_s3, machine=remote._machine(), pid=gone.pid, born=0, until=time.time() + 999)
    with files.claimed(at_s3):
        assert "Waiting" not in capsys.readouterr().err
    leave_lease(at_s3, 2)
    with files.claimed(at_s3):
        assert files.names(at_s3 / ".leases") == ["3"]


def test_a_live_run_on_another_machine_is_not_displaced(at_s3, monkeypatch):
    leave_lease(at_s3, until=time.time() + 99)
    clock = type("Clock", (), {"time": time.time, "monotonic": time.monotonic})
    clock.sleep = lambda seconds: leave_lease(at_s3, until=time.time() + 100)
    monkeypatch.setattr(remote, "time", clock)
    with pytest.raises(synthgrid.InputError, match="another run"), files.claimed(at_s3):
        pass


def test_a_run_that_was_displaced_stops_writing(at_s3, monkeypatch):
    with files.claimed(at_s3):
        write(at_s3, [0])
        leave_lease(at_s3, 2)
        monkeypatch.setattr(remote, "LEASE_SECONDS", 0.1)
        time.sleep(0.1)
        with pytest.raises(synthgrid.InputError, match="taken over"):
            write(at_s3, [1])
    assert rows_a_cell(at_s3) == [2]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://key:sec/ret@bucket/out", "s3://bucket/out holds a password"),
        ("s3://bucket/out?token=sec/ret", "s3://bucket/out holds a password or a query"),
        ("nonesuch://place/out", "cannot open nonesuch://place/out"),
        ("simplecache::s3://bucket/out", "cannot go through a cache"),
        ("s3://mistyped/out", "holds no results"),
    ],
)
def test_a_bad_url_is_explained(bucket, url, message):
    done = cli("status", url)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert "sec/ret" not in done.stderr


def test_a_mistyped_bucket_is_not_created(bucket):
    folder = files.results_folder("s3://mistyped/out")
    with pytest.raises(synthgrid.InputError, match="no such file, bucket"), files.claimed(folder):
        pass
    assert not bucket[0].exists("mistyped")


def test_a_file_url_is_a_folder_of_this_machine(tmp_path):
    assert files.results_folder(f"file://{tmp_path}") == tmp_path


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://me:p@ss/word@host:22/a.csv", "sftp://host:22/a.csv"),
        ("https://token@host/a.csv?signature=a@b", "https://host/a.csv"),
        ("https://host:8443/a.csv?signature=a@b", "https://host:8443/a.csv"),
        ("zip://a.csv::ftp://me:word@host/b.zip", "zip://a.csv::ftp://host/b.zip"),
        ("what? me@home", "what? me@home"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert without_secrets(url) == shown


def test_a_table_at_a_url_is_the_same_dataset(bucket, tmp_path):
    s3, url = bucket
    trial().to_parquet(tmp_path / "trial.parquet")
    expected = load_dataset({"path": tmp_path / "trial.parquet", **ROLES}).fingerprint()
    for name in ("trial.parquet", "parted.parquet/0.parquet"):
        s3.put_file(str(tmp_path / "trial.parquet"), f"{url}/{name}")
    for name in ("trial", "parted"):
        dataset = load_dataset({"path": f"{url}/{name}.parquet", **ROLES}, tmp_path)
        assert (dataset.name, dataset.fingerprint()) == (name, expected)
    with pytest.raises(synthgrid.InputError, match=f"cannot read {url}/lost.csv .*no such file"):
        load_dataset({"path": f"{url}/lost.csv"})


def test_a_signed_url_is_read_and_its_signature_goes_nowhere(tmp_path):
    class Signed(SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if "=secret" in self.path else self.send_error(403)

    trial().to_csv(tmp_path / "trial.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), partial(Signed, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/trial.csv"
        spec = {"generators": [], "datasets": [{"path": f"{url}?signature=secret", **ROLES}]}
        grid = build_grid(*read_spec(spec))
        with pytest.raises(synthgrid.InputError, match=f"cannot read {url} ") as refused:
            load_dataset({"path": f"{url}?signature=old-secret"})
        server.shutdown()
    manifest = describe(grid, None)
    assert manifest["spec"]["datasets"][0]["path"] == url
    assert manifest["datasets"]["trial"]["patients"] == 200
    assert "secret" not in json.dumps(manifest) + str(refused.value) + repr(grid.spec)
