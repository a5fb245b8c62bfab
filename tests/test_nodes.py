"""Where cells run on a real Ray of several nodes, as nodes and workers come and go."""

import ipaddress
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from faulty import STRAY, faulty
from helpers import ROLES, entry, trial, untimed, write_spec
from machines import (
    COMMAND,
    alive,
    cluster,
    files_with_patients,
    in_background,
    long_only,
    started_under,
    wait_for,
)

import synthgrid
from synthgrid import InputError
from synthgrid.generators import Traits
from synthgrid.tasks import Score, Task


@pytest.fixture(scope="module")
def machines():
    with cluster() as machines:
        yield machines


@pytest.fixture
def run(machines, tmp_path):
    def run(*generators, out="out", workers=None, keep=False, **spec):
        spec = {"datasets": [entry()], "tasks": [Where], "r": [0.3], "seeds": 2, **spec}
        spec["generators"] = generators
        return synthgrid.run(
            spec, tmp_path / out, progress=False, workers=workers, keep_tables=keep
        )

    return run


@pytest.fixture
def with_cuda(tmp_path):
    """A folder with a torch that claims to see a GPU."""
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/torch.py").write_text(
        "from unittest.mock import Mock\n"
        "cuda, default_generator = Mock(), Mock()\n"
        "class Tensor: pass\n"
        "device = Generator = Tensor\n"
    )
    return tmp_path / "modules"


def place():
    import ray
    import threadpoolctl

    context = ray.get_runtime_context()
    return {
        "node": context.get_node_id(),
        "pid": os.getpid(),
        "threads": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
        "visible": os.environ.get("CUDA_VISIBLE_DEVICES"),
        **context.get_assigned_resources(),
    }


class Where(Task):
    headline = ("hellinger",)

    def score(self, split, sampler):
        return [*self.score_real(split), Score("drawn", sampler.draw(50)[:, 2].mean())]

    def score_real(self, split):
        sees = place()["visible"] != ""
        return [Score("hellinger", 0), Score("held", place().get("GPU", 0)), Score("sees", sees)]


class WhereElse(Where):
    """Another task, which kept tables can serve."""

    version = 2


class Traced:
    """Each fit leaves a file that says where it ran, then waits until the folder has `gate`."""

    def __init__(self, folder, gate="."):
        self.folder, self.gate = Path(folder), gate

    def fit(self, data, schema, seed, context):
        self.device = context.device
        draft = self.folder / f"{time.time_ns()}-{os.getpid()}"
        draft.write_text(json.dumps(place() | {"device": self.device}))
        draft.rename(draft.with_suffix(".fit"))
        while not (self.folder / self.gate).exists():
            time.sleep(0.02)
        self.data = data

    def sample(self, n, seed):
        import ray

        assert (self.device == "cuda") == bool(ray.get_gpu_ids())
        return self.data.sample(n, replace=True, random_state=seed)


class Neural(Traced):
    traits = Traits(gpu=0.5, seconds=100)


class Rooted(Neural):
    """It can be pickled, but samples only in the process that fitted it."""

    def fit(self, data, schema, seed, context):
        super().fit(data, schema, seed, context)
        self.pid = os.getpid()

    def sample(self, n, seed):
        assert self.pid == os.getpid()
        return super().sample(n, seed)


def traced(cls, folder, gate=".", **more):
    folder.mkdir(exist_ok=True)
    return {
        "name": folder.name,
        "use": cls,
        "params": {"folder": str(folder), "gate": gate},
        **more,
    }


def fits(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.fit"))]


def values(scores, generator, metric):
    return scores.query("generator == @generator and metric == @metric")["value"].tolist()


def test_every_node_is_on_loopback_only(machines):
    family = alive(psutil.Process().children(recursive=True))
    sockets = [s for member in family for s in member.net_connections()]
    assert sum(s.status == psutil.CONN_LISTEN for s in sockets) >= 6
    for end in (end for s in sockets for end in (s.laddr, s.raddr) if end):
        address = ipaddress.ip_address(end.ip)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    assert not any("dashboard.py" in " ".join(member.cmdline()) for member in alive(family))


def test_data_and_plug_ins_travel_through_ray_and_nothing_else_does(
    machines, tmp_path, monkeypatch
):
    from synthgrid.harness import runner

    home = tmp_path / "home"
    home.mkdir()
    trial().to_csv(home / "trial.csv", index=False)
    (home / "neighbour.py").write_text("PATIENT = 'Mrs Canary'")
    (home / "helper.py").write_text("ROWS = 7")
    (home / "mine.py").write_text(
        "import os, sys, ray, helper\n"
        "class Mine:\n"
        "    def fit(self, data, schema, seed): self.data = data\n"
        "    def sample(self, n, seed): return self.data.sample(n, replace=True)\n"
        "    def report(self):\n"
        "        environment = ray.get_runtime_context().runtime_env\n"
        "        extra = len({*environment} - {'env_vars'}) + os.path.exists(__file__)\n"
        "        return {'rows': helper.ROWS, 'extra': extra}\n"
    )
    datasets = [{"path": "trial.csv", **ROLES}]
    spec = write_spec(home, generators=["mine.py:Mine"], datasets=datasets, r=0.3, seeds=2)
    build_grid, sent = runner.build_grid, []

    def then_hide_the_folder(*arguments):
        grid = build_grid(*arguments)
        sent.append(ray.cloudpickle.dumps([(s.generator, s.dataset) for s in grid.series]))
        shutil.rmtree(home)
        return grid

    import ray

    monkeypatch.setattr(runner, "build_grid", then_hide_the_folder)
    scores = synthgrid.run(spec, tmp_path / "out", progress=False).scores
    assert (values(scores, "Mine", "rows"), values(scores, "Mine", "extra")) == ([7, 7], [0, 0])
    assert b"Canary" not in sent[0]
    assert not [*machines.folder.rglob("_ray_pkg_*")]


def test_long_cells_start_first_and_with_no_gpu_on_a_cpu(run, tmp_path, capfd):
    generators = [traced(Traced, tmp_path / "short"), traced(Neural, tmp_path / "long")]
    assert not run(*generators, workers=1, limits={"wait": 0}).status.failed
    order = sorted(tmp_path.glob("*/*.fit"), key=lambda path: path.name)
    assert order[0].parent.name == "long"
    assert [fit.get("GPU") for fit in fits(tmp_path / "long")] == [None, None]
    assert "then using CPUs" in capfd.readouterr().err


def test_a_demand_that_no_node_meets_ends_with_a_message_once_the_rest_is_done(run, tmp_path):
    greedy = {"use": "bootstrap", "resources": {"cpus": 3}}
    with pytest.raises(InputError, match=r"fit of bootstrap \(3 CPUs\).*: 1 CPU, "):
        run(greedy, limits={"wait": 0.5})
    assert (synthgrid.status(tmp_path / "out").done, run("bootstrap").computed) == (4, 2)


def test_fits_share_a_gpu_that_joins_and_that_no_scoring_holds(machines, run, tmp_path, with_cuda):
    neural, rooted, cheap, wide = (
        tmp_path / name for name in ("neural", "rooted", "cheap", "wide")
    )
    generators = [traced(Neural, neural, "gate"), traced(Traced, cheap)]
    done = in_background(run, *generators, seeds=6, keep=True, limits={"wait": 600})
    wait_for(lambda: fits(cheap))
    node = machines.add(cpus=2, gpus=1, path=with_cuda)
    try:
        # Two hold the GPU at once, four wait for it, and all the cells for CPUs get done.
        wait_for(lambda: len(fits(neural)) == 2 and synthgrid.status(tmp_path / "out").done == 18)
        (neural / "gate").touch()
        scores = done.result(200).scores
        assert [(f["node"], f["GPU"], f["visible"]) for f in fits(neural)] == [(node, 0.5, "0")] * 6
        assert {fit["device"] for fit in fits(neural)} == {"cuda"}
        assert {(fit.get("GPU"), fit["visible"]) for fit in fits(cheap)} == {(None, "")}
        assert values(scores, "neural", "held") == values(scores, "neural", "sees") == [0] * 6
        assert values(scores, "neural", "drawn") == values(scores, "cheap", "drawn")

        more = run(*generators, seeds=6, tasks=[Where, WhereElse]).scores
        assert (len(fits(neural)), values(more, "neural", "held")) == (6, [0] * 12)

        resources = {"cpus": 2, "gpu": 0, "memory_gb": 0.25}
        generators = [traced(Rooted, rooted), traced(Neural, wide, resources=resources)]
        again = run(*generators, out="again", seeds=1).scores
        assert values(again, "rooted", "held") == [0.5]
        assert values(again, "rooted", "drawn") == values(scores, "cheap", "drawn")[:1]
        (fit,) = fits(wide)
        assert (fit["node"], fit["CPU"], fit["memory"], fit.get("GPU")) == (node, 2, 25e7, None)
        assert fit["threads"] == min(2, len(os.sched_getaffinity(0)))
    finally:
        machines.kill(node)


def test_a_lost_worker_or_node_costs_only_a_retry_and_a_new_node_is_used(machines, run, tmp_path):
    gated = tmp_path / "gated"
    spec = {"tasks": ["accrual"], "seeds": 8}
    done = in_background(run, traced(Traced, gated, "gate"), **spec)
    wait_for(lambda: len(fits(gated)) == 2)
    first, second = fits(gated)
    psutil.Process(first["pid"]).kill()
    machines.kill(second["node"])
    new = machines.add()
    wait_for(lambda: {first["node"], new} <= {fit["node"] for fit in fits(gated)[2:]})
    (gated / "gate").touch()
    scores = done.result(200).scores
    calm = run(traced(Traced, gated, "gate"), out="calm", **spec).scores
    pd.testing.assert_frame_equal(untimed(scores), untimed(calm))
    assert len(pd.read_parquet(tmp_path / "out/scores")) == len(calm)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("synthgrid-0.0.1.dist-info/METADATA", r"synthgrid is 0\.0\.1 there, \S+ here\. Install"),
        pytest.param("synthgrid/__init__.py", "cannot load this synthgrid", marks=long_only),
    ],
)
def test_a_worker_of_another_version_is_refused(machines, run, tmp_path, file, message):
    other = tmp_path / "path" / file
    other.parent.mkdir(parents=True)
    metadata = other.name == "METADATA"
    # An empty package would not do: an editable install lends it the real modules.
    other.write_text("Name: synthgrid\nVersion: 0.0.1\n" if metadata else "raise ImportError")
    node = machines.add(cpus=2, path=tmp_path / "path")
    try:
        with pytest.raises(InputError, match=message):
            run({"use": "bootstrap", "resources": {"cpus": 2}})
        assert "bootstrap" not in set(synthgrid.load(tmp_path / "out")["generator"])
    finally:
        machines.kill(node)


@long_only
def test_a_node_that_falls_silent_is_no_timeout(machines, run, tmp_path):
    gated = tmp_path / "gated"
    done = in_background(run, traced(Traced, gated, "gate"), seeds=1, limits={"timeout": 3})
    wait_for(lambda: fits(gated))
    node = fits(gated)[0]["node"]
    for process in machines.processes(node):
        process.suspend()
    (gated / "gate").touch()
    time.sleep(6)
    machines.kill(node)
    machines.add()
    assert (done.result(200).status.failed, len(fits(gated))) == (0, 2)


def heavy_spec(folder):
    """Its models outgrow a node's store while they wait to be scored, and spill to its disk."""
    trial().to_csv(folder / "trial.csv", index=False)
    heavy = {"use": f"{Path(__file__).with_name('faulty.py')}:Heavy", "resources": {"gpu": 1}}
    heavy["params"] = {"gate": str(folder / "gate")}
    spec = {"datasets": [{"path": "trial.csv", **ROLES}], "r": 0.3, "limits": {"wait": 0}}
    return write_spec(folder, generators=[heavy], seeds=12, **spec)


@long_only
def test_what_is_lost_with_the_last_gpu_is_fitted_again_on_cpus(machines, tmp_path):
    node, spec = machines.add(gpus=1), heavy_spec(tmp_path)
    done = in_background(synthgrid.run, spec, tmp_path / "out", progress=False)
    wait_for(lambda: files_with_patients(machines.folder))
    machines.kill(node)
    (tmp_path / "gate").touch()
    scores = done.result(300).scores
    calm = synthgrid.run(spec, tmp_path / "calm", progress=False)
    assert not calm.status.failed
    pd.testing.assert_frame_equal(untimed(scores), untimed(calm.scores))


@long_only
def test_what_a_killed_driver_spilled_on_a_cluster_is_deleted(machines, tmp_path):
    node, spec = machines.add(gpus=1), heavy_spec(tmp_path)
    arguments = ["run", spec, "--out", tmp_path / "out", "--address", machines.address]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as driver:
        try:
            wait_for(lambda: files_with_patients(machines.folder))
        finally:
            driver.kill()
    try:
        wait_for(lambda: not files_with_patients(machines.folder))
    finally:
        machines.kill(node)


@long_only
def test_children_end_with_their_worker_though_they_leave_its_group(machines, run):
    assert not run(faulty("spawns"), seeds=1).status.failed
    strays = started_under(machines.folder, STRAY)
    assert len({os.getsid(stray.pid) for stray in strays}) == 2
    strays[0].parent().kill()
    wait_for(lambda: not alive(strays))
