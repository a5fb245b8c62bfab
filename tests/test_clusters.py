"""The files that launch clusters, checked offline. Nothing here starts Ray or calls a cloud."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import botocore.session
import botocore.validate
import pytest
import typer.main
from ruamel.yaml import YAML

from synthgrid.harness.cli import app

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WHEEL = f"synthgrid-{PROJECT['version']}-py3-none-any.whl"
RAY = re.search(r"^ray==(.+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]


@pytest.fixture(scope="module")
def cluster():
    """cluster.yaml as the launcher sees it, with Ray's defaults for whatever it leaves out."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(YAML(typ="safe").load(ROOT / "cluster.yaml"))
    validate_config(config)
    return config


def start_options(line):
    """What Ray's own parser makes of a `ray start`, which it does not run."""
    from ray.scripts.scripts import start

    return start.make_context("start", shlex.split(line.partition("ray start")[2])).params


def run_options(line):
    run = typer.main.get_command(app).commands["run"]
    return run.make_context("run", shlex.split(line.partition("synthgrid run")[2])).params


def test_the_head_runs_no_cells_and_spot_workers_scale(cluster):
    types = cluster["available_node_types"]
    head = types[cluster["head_node_type"]]
    assert head["resources"] == {"CPU": 0}
    assert "InstanceMarketOptions" not in head["node_config"]
    assert start_options(cluster["head_start_ray_commands"][-1])["num_cpus"] == 0
    assert start_options(cluster["worker_start_ray_commands"][-1])["address"]
    assert [types[name]["resources"].get("GPU", 0) for name in ("cpu", "gpu")] == [0, 1]
    for name in ("cpu", "gpu"):
        assert types[name]["min_workers"] < types[name]["max_workers"]
        assert types[name]["node_config"]["InstanceMarketOptions"]["MarketType"] == "spot"
    assert types["cpu"]["max_workers"] + types["gpu"]["max_workers"] <= cluster["max_workers"]


def test_the_cluster_is_closed_and_its_disks_are_encrypted(cluster):
    assert cluster["auth_mode"] == "token"
    assert cluster["provider"]["use_internal_ips"]
    assert not cluster["provider"]["cache_stopped_nodes"]
    assert "0.0.0.0" not in json.dumps(cluster)
    for name, node in cluster["available_node_types"].items():
        config = node["node_config"]
        assert config["SecurityGroupIds"]
        assert [disk["Ebs"]["Encrypted"] for disk in config["BlockDeviceMappings"]] == [True]
        assert ("IamInstanceProfile" in config) == (name == "head")


def test_each_node_is_a_valid_request_to_ec2(cluster, monkeypatch):
    """Ray's schema does not look inside `node_config`."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    ec2 = botocore.session.get_session().get_service_model("ec2")
    for node in cluster["available_node_types"].values():
        request = {**node["node_config"], "MinCount": 1, "MaxCount": 1}
        request["SubnetId"] = request.pop("SubnetIds")[0]
        botocore.validate.validate_parameters(
            request, ec2.operation_model("RunInstances").input_shape
        )
        assert request["InstanceType"] in ec2.shape_for("InstanceType").enum


def test_nodes_install_the_wheel_on_pinned_versions_and_get_no_checkout(cluster):
    assert sorted(cluster["file_mounts"].values()) == ["constraints.txt", f"dist/{WHEEL}"]
    setups = ["\n".join(cluster[f"{role}_setup_commands"]) for role in ("head", "worker")]
    for text in [*setups, (ROOT / "examples/Dockerfile").read_text()]:
        assert f"ray[default]=={RAY}" in text
        assert re.search(r"python[ :]3\.14\.\d", text)
        extras = re.search(rf"/{WHEEL}\[(.*)\]", text)[1].split(",")
        assert {*extras} <= PROJECT["optional-dependencies"].keys()


def test_the_rayjob_has_the_same_shape():
    job, policy = YAML(typ="safe").load_all(ROOT / "examples/rayjob.yaml")
    ray = job["spec"]["rayClusterSpec"]
    assert run_options(job["spec"]["entrypoint"])["address"] == "auto"
    assert (ray["rayVersion"], ray["authOptions"]["mode"]) == (RAY, "token")
    assert ray["enableInTreeAutoscaling"]
    assert ray["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    groups = [ray["headGroupSpec"], *ray["workerGroupSpecs"]]
    containers = [group["template"]["spec"]["containers"][0] for group in groups]
    assert len({container["image"] for container in containers}) == 1
    assert ["nvidia.com/gpu" in c["resources"]["limits"] for c in containers] == [0, 0, 1]
    assert policy["metadata"]["namespace"] == job["metadata"]["namespace"]


STAND_INS = {
    "scontrol": "echo first; echo second",
    "srun": 'export SLURMD_NODENAME=${3#*=}; shift 4; echo $$ >> "$LOG/steps"; exec "$@"',
    "scancel": 'kill -TERM $(cat "$LOG/steps")',
    "ray": """[ $1 = start ] || exit 0
        echo "ray $*" > "$LOG/$SLURMD_NODENAME"
        echo "$RAY_AUTH_MODE $RAY_AUTH_TOKEN" >> "$LOG/tokens"
        echo $$ >> "$LOG/steps"; touch "$LOG/$SLURMD_NODENAME-up"; exec sleep 30""",
    "synthgrid": """until [ -e "$LOG/first-up" -a -e "$LOG/second-up" ]; do sleep 0.05; done
        echo "synthgrid $*" > "$LOG/driver"
        echo "$RAY_AUTH_MODE $RAY_AUTH_TOKEN" >> "$LOG/tokens"; exit 1""",
}


def test_the_slurm_script_starts_each_node_runs_the_spec_and_clears_up(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o700)
    (tmp_path / "python").write_text("#!/bin/bash\necho secret-$$\n")
    (tmp_path / "python").chmod(0o700)
    slurm = {"SLURMD_NODENAME": "first", "SLURM_CPUS_ON_NODE": "8", "SLURM_GPUS_ON_NODE": "2"}
    slurm |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "first,second"}
    job = subprocess.run(
        ["bash", ROOT / "examples/slurm.sh", "spec.yaml", "--out", "results"],
        env={"PATH": f"{tmp_path}:{os.defpath}", "LOG": str(tmp_path), **slurm},
        timeout=20,
    )
    assert job.returncode == 1  # The driver's.
    head, worker = (start_options((tmp_path / node).read_text()) for node in ("first", "second"))
    assert (head["head"], head["num_cpus"], worker["num_cpus"]) == (True, 6, 8)
    assert (worker["num_gpus"], worker["address"]) == (2, f"first:{head['port']}")
    assert run_options((tmp_path / "driver").read_text())["address"] == worker["address"]
    (token,) = set((tmp_path / "tokens").read_text().splitlines())
    assert token.startswith("token secret-")
    assert not any(Path(node["temp_dir"]).parent.exists() for node in (head, worker))
