"""The SDV adapter, against the real package."""

import copy
import socket
import sys

import pytest
from helpers import awkward, fitted, trial

from synthgrid import InputError
from synthgrid.data import Schema
from synthgrid.generators import create
from synthgrid.harness.authoring.checking import check_generator

NORMAL = {"default_distribution": "norm"}
SHORT = {"epochs": 1, "batch_size": 40}


@pytest.fixture(scope="module", autouse=True)
def it_writes_no_file_and_contacts_nothing(tmp_path_factory):
    """Round all these tests, the first of which imports SDV."""
    home, contacts = tmp_path_factory.mktemp("home"), []
    assert "sdv" not in sys.modules or "synthgrid.generators._sdv" in sys.modules
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        for name in ("HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(home))
        for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
            patch.setattr(owner, name, lambda *address, **_: contacts.append(address))
        yield
    assert (list(home.iterdir()), contacts) == ([], [])


def test_it_passes_check_generator():
    checks = check_generator("sdv", options=NORMAL).checks
    assert {outcome.status for outcome in checks.values()} == {"passed"}


@pytest.mark.parametrize(
    ("synthesizer", "options"),
    [
        ("GaussianCopula", NORMAL),
        ("CTGAN", SHORT),
        ("TVAESynthesizer", SHORT),
        ("CopulaGAN", SHORT),
    ],
)
def test_seeds_0_0_and_1_give_the_same_the_same_and_another(synthesizer, options):
    frame = trial(60)[["site", "weight"]]
    first, same, other = (
        fitted("sdv", frame, seed=seed, synthesizer=synthesizer, options=options)
        for seed in (0, 0, 1)
    )
    sample, redrawn = first.sample(200, 0), same.sample(200, 1)
    assert sample.equals(same.sample(200, 0))
    assert sample.equals(copy.deepcopy(same).sample(200, 0))
    assert not sample.equals(other.sample(200, 0))
    # The model draws the levels, and a transformer the gaps.
    assert not sample["site"].equals(redrawn["site"])
    assert not sample["weight"].isna().equals(redrawn["weight"].isna())


def test_it_keeps_dtypes_and_associations_and_fakes_no_levels():
    frame = awkward().assign(email=["a@example.org", "b@example.org"] * 20)
    frame["weight"] = frame["age"] * 1.5
    schema = Schema.infer(frame, {"email": "categorical"})
    sample = fitted("sdv", frame, schema, options=NORMAL).sample(300, 0)
    assert sample.drop(columns="patient").dtypes.equals(frame.drop(columns="patient").dtypes)
    assert set(sample["email"]) == set(frame["email"])
    assert sample["age"].corr(sample["weight"]) > 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"synthesizer": "CTGNA"}, "Did you mean 'CTGAN'"),
        ({"synthesizer": "DayZ"}, "no synthesizer 'DayZ' to fit"),
        ({"synthesizer": "TVAE", "options": {"epoch": 1}}, "options: .*Did you mean 'epochs'"),
        ({"options": {"metadata": 1}}, "synthgrid sets `metadata`"),
    ],
)
def test_bad_settings_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        create("sdv", **params)


def test_without_the_package_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sdv", None)
    with pytest.raises(InputError, match="its extra `sdv`"):
        create("sdv")
