"""The rules of placement and retries, on nodes that exist only as numbers."""

import gc
import mmap
import subprocess
from collections import Counter, deque
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import NEURAL, Resampling, cli, cohort, entry, fitted, trial, write_spec

from synthgrid import InputError
from synthgrid.generators import Context, Traits
from synthgrid.harness import handover
from synthgrid.harness.backlog import Backlog, Batch
from synthgrid.harness.grid import build_grid
from synthgrid.harness.placement import Room
from synthgrid.harness.preview import dry_run
from synthgrid.harness.ray_backend import dispatch, faults, hygiene, nodes, versions
from synthgrid.harness.ray_backend.faults import Cause
from synthgrid.harness.spec import read_spec


def spec(*generators, **more):
    return {"generators": generators, "datasets": [entry()], "r": [0.3], "seeds": 200, **more}


def grid_of(*generators, **more):
    return build_grid(*read_spec(spec(*generators, **more)))


def backlog_of(*generators, **more):
    grid = grid_of(*generators, **more)
    return Backlog(grid, [np.ones((len(s.r), len(grid.seeds)), bool) for s in grid.series])


def demand_of(use, **resources):
    return next(iter(grid_of({"use": use, "resources": resources}).demands.values()))


def declaring(name="Declared", **traits):
    return type(name, (Resampling,), {"traits": Traits(**traits)})


@pytest.fixture
def world(monkeypatch):
    """A cluster and a clock to set. Nothing is sent to any Ray."""
    world = SimpleNamespace(nodes=[], now=0.0, launching=False, probes=[], labels={})

    def live_nodes():
        have = ({"CPU": cpus, "GPU": gpu, "memory": gb * 1e9} for cpus, gpu, gb in world.nodes)
        return [{"Resources": resources, "Labels": world.labels} for resources in have]

    monkeypatch.setattr(nodes, "live_nodes", live_nodes)
    monkeypatch.setattr(nodes, "is_launching", lambda: world.launching)
    monkeypatch.setattr(nodes, "probe", lambda **options: world.probes.append(options))
    monkeypatch.setattr(nodes, "time", SimpleNamespace(monotonic=lambda: world.now))
    monkeypatch.setattr(nodes, "ray", SimpleNamespace(cancel=lambda probe: None))
    monkeypatch.setattr(dispatch.ray, "put", lambda value: None)
    remote = SimpleNamespace(remote=lambda *arguments: None)
    monkeypatch.setattr(dispatch.Dispatcher, "_function", lambda *arguments: remote)
    return world


def granted_at(world, cluster, demand, now):
    world.now = now
    cluster.survey()
    cluster.refuse_if_hopeless(demand)
    return cluster.grant(demand)


def test_what_is_declared_is_cut_down_to_the_nodes_and_what_a_spec_says_is_not():
    small, large = Room(2, 1, 4.0), Room(16, 4, 64.0)
    assert demand_of("ctgan").granted([small]) == Room(1, 0.125)
    assert demand_of("ctgan", gpu=0, cpus=2).granted([small]) == Room(2)
    declared = demand_of(declaring(cpus=8, gpu=2, memory_gb=6))
    assert (declared.granted([small]), declared.granted([small, large])) == (small, Room(8, 2, 6))
    for firm in ({"cpus": 4}, {"gpu": 2}, {"memory_gb": 8}):
        assert demand_of("ctgan", **firm).granted([small]) is None
        assert demand_of("ctgan", **firm).granted([small, large]) == Room(1, 0.125)._replace(**firm)
    assert (large.fits(Room(1, 0.3)), large.fits(Room(1, 3)), large.fits(Room(2, 0, 20))) == (
        12,
        1,
        3,
    )


def test_resources_are_no_part_of_a_key():
    asked = {"use": "ctgan", "resources": {"cpus": 4, "gpu": 1, "memory_gb": 8}}
    assert grid_of(asked).series[0].key == grid_of("ctgan").series[0].key


@pytest.mark.parametrize(
    ("use", "resources", "message"),
    [
        ("ctgan", {"gpu": 1.5}, "resources.gpu: give 0, a share from 0.01 to 1, or whole GPUs"),
        ("ctgan", {"cpus": 0}, "resources.cpus"),
        ("ctgan", {"gpus": 1}, "Did you mean"),
        ("bootstrap", {"gpu": 0.5}, "bootstrap cannot use a GPU"),
        (declaring(gpu=-1), {}, "traits: gpu"),
    ],
)
def test_resources_that_make_no_sense_are_refused(use, resources, message):
    with pytest.raises(InputError, match=message):
        demand_of(use, **resources)


def test_a_private_ray_decides_at_once(world):
    world.nodes, world.labels = [Room(4, 0, 8)], nodes.PRIVATE_LABEL
    cluster = nodes.Nodes(2, None, lambda demand: ["mine"])
    assert cluster.await_grant(demand_of("ctgan", gpu=1)) == Room()
    with pytest.raises(InputError, match=r"a fit of mine \(3 CPUs\).* 2 CPUs, 8 GB\."):
        cluster.await_grant(demand_of("ctgan", cpus=3))
    assert not world.probes


def test_a_gpu_is_awaited_while_a_node_starts_and_used_whenever_it_comes(world):
    world.nodes, world.launching, demand = [Room(4, 0, 8)], True, demand_of("ctgan")
    cluster = nodes.Nodes(None, None, lambda demand: ["ctgan"])
    assert [granted_at(world, cluster, demand, now) for now in (0, 300)] == [None, None]
    assert [probe["num_gpus"] for probe in world.probes] == [0.125]
    world.launching = False
    assert [granted_at(world, cluster, demand, now) for now in (319, 321)] == [None, Room()]
    world.nodes.append(Room(8, 1, 8))
    assert granted_at(world, cluster, demand, 400) == Room(1, 0.125)


@pytest.mark.parametrize(("launching", "end"), [(False, 600), (True, 2400)])
def test_a_cluster_with_no_workers_is_awaited_long_but_not_for_ever(world, launching, end):
    world.nodes, world.launching, demand = [Room(0, 0, 8)], launching, demand_of("bootstrap")
    cluster = nodes.Nodes(None, None, lambda demand: ["bootstrap"])
    assert {granted_at(world, cluster, demand, now) for now in range(0, end - 10, 10)} == {None}
    with pytest.raises(InputError, match=r"--workers: no CPU\. Add a node"):
        granted_at(world, cluster, demand, end)


def sending(world, backlog, workers=None):
    return dispatch.Dispatcher(backlog, nodes.Nodes(workers, 0, backlog.generators_with), False)


@pytest.mark.parametrize(
    ("have", "workers", "out"),
    [
        ([Room(4, 0, 8), Room(4, 1, 8)], None, {0.125: 12, 0: 24}),
        ([Room(4, 1, 8)], None, {0.125: 3, 0: 12}),
        ([Room(4, 1, 8)], 2, {0.125: 1, 0: 1}),
    ],
)
def test_a_full_queue_for_gpus_leaves_cores_for_the_rest(world, have, workers, out):
    world.nodes = have
    sent = sending(world, backlog_of("ctgan", "bootstrap"), workers).send()
    assert Counter(batch.room.gpu for batch in sent) == out


def test_on_a_large_cluster_batches_grow_and_near_the_end_they_shrink(world):
    def sizes(cores, seeds):
        world.nodes, backlog = [Room(cores, 0, 8)], backlog_of(declaring(), seeds=seeds)
        backlog.lanes[0].finished(1.0)
        job = next(sending(world, backlog).send()).job
        return len(job.fits), job.step

    assert [sizes(2, 500_000), sizes(2000, 500_000), sizes(2000, 1500)] == [
        (1, 1),
        (20, 10),
        (1, 1),
    ]


def test_the_longest_fits_go_first_as_declared_and_then_as_seen():
    large = entry(trial(20_000), name="large")
    backlog = backlog_of(declaring("a", seconds=3), declaring("b", seconds=9), seeds=9)

    def take(seconds):
        lane = backlog.take(backlog.demands, 0.0).lane
        lane.finished(seconds)
        return lane.orders.generator.name

    assert [take(0.1), take(3), take(3)] == ["b", "a", "a"]
    backlog = backlog_of("bootstrap", "gaussian-copula", datasets=[entry(), large], seeds=1)
    lanes = [backlog.take(backlog.demands, 0.0).lane for _ in range(2)]
    assert [lane.dataset.name for lane in lanes] == ["large", "large"]


@pytest.mark.parametrize(
    ("cause", "tries", "status"),
    [(Cause.CRASH, 3, "failed"), (Cause.MEMORY, 2, "out-of-memory"), (Cause.NODE, 20, "failed")],
)
def test_a_fit_gets_so_many_tries_and_its_batch_mates_lose_none(cause, tries, status):
    backlog = backlog_of(seeds=3)
    lane, ledger = backlog.lanes[0], faults.Faults(backlog)
    batches = [*iter(lambda: backlog.take(backlog.demands, 0.0), None)]
    suspect, *mates = fits = [batch.fits[0] for batch in batches if batch.lane is lane]
    ledger.charge(Batch(lane, deque(fits)), cause, None)
    assert [*backlog.take(backlog.demands, 0.0).fits] == mates
    for _ in range(tries - 1):
        assert not ledger.pending
        again = backlog.take(backlog.demands, 0.0)
        assert [*again.fits] == [suspect]
        assert (again.fresh, again.alone) == (cause is Cause.CRASH, cause is Cause.MEMORY)
        ledger.charge(again, cause, None)
    ((_, result),) = ledger.failures()
    assert (result.cells[0].status, backlog.demands) == (status, [])


def test_fits_that_come_back_for_a_gpu_share_a_process():
    backlog = backlog_of(declaring(gpu=1, seconds=25), seeds=3)
    for batch in [*iter(lambda: backlog.take([backlog.lanes[0].demand], 0.0), None)]:
        backlog.give_back(Batch(batch.lane, batch.fits, replayed=True))
    assert [len(backlog.take(backlog.demands, 0.0).fits) for _ in range(2)] == [2, 1]


def test_a_process_that_fits_have_littered_is_noticed():
    litter, hoard, verdicts = hygiene.Litter(), [], []

    def take(size):  # Fresh pages, where an array could reuse those that earlier tests freed.
        hoard.append(np.frombuffer(mmap.mmap(-1, size), np.uint8))
        hoard[-1][:] = 1

    gc.collect()
    take(160_000_000)  # As code and data would.
    for _ in range(3):
        litter.resume()
        take(40_000_000)
        verdicts.append(litter.too_much(0.1))
    assert verdicts == [False, False, True]
    litter = hygiene.Litter()
    litter.resume()
    children = [subprocess.Popen(["sleep", "60"]) for _ in range(hygiene.MOST_CHILDREN + 1)]
    crowded = litter.too_much(None)
    for child in children:
        child.kill()
        child.wait()
    assert crowded


def test_other_source_is_a_mismatch_unless_it_is_the_drivers_own_files():
    edited = versions.versions() | {"synthgrid's source": "0"}
    assert versions.mismatch(edited) == ""
    assert "synthgrid's source is" in versions.mismatch(edited | {"place": "elsewhere"})
    assert "1.0 here" in versions.mismatch(edited | {"pandas": "1.0"})


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", NEURAL)
def test_every_neural_model_can_leave_its_device_and_sample(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    context = handover.traceable(Context(device))
    model = fitted(
        name, cohort(40)[["age", "stage", "died"]], context=context, updates=1, batch_size=20
    )
    moved, seconds = handover.unpacked(handover.packed((model, 1.5), context))
    assert (len(moved.sample(20, 0)), seconds) == (20, 1.5)
    assert moved.report()["on_gpu"] == (device == "cuda")
    if device == "cpu":
        pd.testing.assert_frame_equal(moved.sample(20, 0), model.sample(20, 0))


def test_a_model_that_leaves_its_gpu_gets_the_cpu_and_still_reports_the_fit():
    class Keeping:
        def report(self):
            return {"on_gpu": float(self.device.type == "cuda")}

    model, context = Keeping(), handover.traceable(Context("cuda", print))
    model.context, model.device = context, torch.device("cuda:0")
    moved, _ = handover.unpacked(handover.packed((model, 0.0), context))
    assert (moved.generator.context, moved.generator.device) == (Context(), torch.device("cpu"))
    assert (moved.generator.report(), moved.report()) == ({"on_gpu": 0}, {"on_gpu": 1})
    model.file = (line for line in ())
    assert handover.packed((model, 0.0), context) is None


def test_the_command_makes_a_dry_run_without_writing(tmp_path):
    path = write_spec(tmp_path, generators=["ctgan"], datasets=["veteran"], seeds=100)
    done = cli("run", path, "--dry-run", "--out", tmp_path / "out", "--address", "unused")
    assert (done.exit_code, [*tmp_path.iterdir()]) == (0, [path])
    assert "1,500 cells" in done.stdout
    assert "1,500 CPUs, 62.5 GPUs" in done.stdout
    assert cli("run", path, "--dry-run").stdout == done.stdout
    assert cli("run", path).exit_code == 2


def test_a_dry_run_counts_cells_fits_and_resources():
    wide = {"use": "arf", "resources": {"cpus": 2, "memory_gb": 4}}
    few = {"name": "few", "use": "accrual", "params": {"m": 3}}
    preview = dry_run(spec("ctgan", wide, tasks=["accrual", few], seeds=8))
    assert preview.cells == 64
    assert preview.generators.to_numpy().tolist() == [
        ["ctgan", 16, 8, 1, 0.125, 0],
        ["arf", 16, 8, 2, 0, 4],
        ["real", 16, 8, 1, 0, 0],
        ["independent", 16, 8, 1, 0, 0],
    ]
    assert "40 CPUs, 1 GPUs, 32 GB" in preview.page().note
