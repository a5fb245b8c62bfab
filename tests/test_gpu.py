"""The neural generators off the CPU. This file needs neither Ray nor ctgan."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import NEURAL, PRIVATE, awkward, cohort, fitted

from synthgrid import InputError
from synthgrid.generators import Context
from synthgrid.generators.neural._core import noise, training

TORCH_WITH_A_CPU_STREAM = {
    "Generator": lambda device: torch.Generator(),
    **{name: getattr(torch, name) for name in ("float32", "float64", "int64", "uint8")},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
every_neural = pytest.mark.parametrize("name", NEURAL)


@every_neural
def test_training_stays_on_its_device_and_reads_nothing_back(name, monkeypatch):
    """torch's `meta` device has no values, so reading one raises, as does a stray CPU tensor."""
    shares = []
    monkeypatch.setattr(noise, "torch", mock.Mock(wraps=torch, **TORCH_WITH_A_CPU_STREAM))
    monkeypatch.setattr(training.Training, "_check", lambda self, done: None)
    params = {"impute": False} if name == "wlstm-gan" else {}
    fitted(name, cohort(60), context=Context("meta", shares.append), **params)
    assert shares == [1 / 3, 2 / 3, 1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_a_missing_gpu_is_named():
    with pytest.raises(InputError, match="no CUDA device"):
        fitted("ctgan", cohort(60), context=Context("cuda"))


@needs_gpu
@every_neural
def test_on_a_gpu_the_seeds_alone_decide_the_sample(name):
    before = torch.cuda.get_rng_state()
    first, second = (fitted(name, awkward(), context=Context("cuda")) for _ in range(2))
    pd.testing.assert_frame_equal(first.sample(200, 0), second.sample(200, 0))
    assert first.report()["on_gpu"] == 1
    assert torch.cuda.get_rng_state().equal(before)


@needs_gpu
@pytest.mark.parametrize("name", [name for name in NEURAL if name not in PRIVATE])
def test_on_a_gpu_the_loop_never_waits_for_the_host(name):
    """A private generator's noise comes from the host."""

    def watch(share):
        torch.cuda.set_sync_debug_mode("error" if 0 < share < 1 else "default")

    try:
        model = fitted(name, cohort(200), context=Context("cuda", watch), updates=60)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(model.sample(10, 0)) == 10


@needs_gpu
def test_a_gpu_learns_what_a_cpu_does():
    frame = cohort(2000)
    real = frame.corr(numeric_only=True)
    for device in ("cpu", "cuda"):
        sample = fitted("flow", frame, context=Context(device), updates=600).sample(20_000, 0)
        assert np.abs(sample.corr(numeric_only=True) - real).max().max() < 0.1
