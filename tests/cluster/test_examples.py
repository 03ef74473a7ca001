"""The cluster files, as far as they can be checked without a cluster."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import ray
from ray.autoscaler._private.commands import _bootstrap_config
from ray.autoscaler._private.providers import _get_node_provider
from ray.autoscaler._private.util import validate_config
from ray.autoscaler.tags import STATUS_UP_TO_DATE, TAG_RAY_NODE_KIND, TAG_RAY_NODE_STATUS
from ruamel.yaml import YAML

from study import BadInput
from study.executor.login import login_to_head
from tests.support import ROOT


@pytest.mark.parametrize("name", ["cluster.yaml", "docs/cluster-aws.yaml"])
def test_cluster_files_fit_rays_schema_and_open_nothing(name):
    config = YAML(typ="safe").load(ROOT / name)
    local = {
        "available_node_types": {"any": {"node_config": {}, "resources": {}}},
        "head_node_type": "any",
    }
    validate_config({**local, "max_workers": 1, "cluster_synced_files": [], **config})
    assert config["auth_mode"] == "token"
    assert "--include-dashboard=false" in config["head_start_ray_commands"][-1]
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"benchmarks"}
    assert packages < set(config["file_mounts"].values())
    assert all((ROOT / path).exists() for path in config["file_mounts"].values())


@pytest.mark.cluster
def test_the_kuberay_examples_pods_fit_kubernetes_schema():
    import kubernetes_validate

    cluster = YAML(typ="safe").load(ROOT / "examples/kuberay.yaml")["spec"]["rayClusterSpec"]
    assert (cluster["rayVersion"], cluster["authOptions"]) == (ray.__version__, {"mode": "token"})
    usage = subprocess.check_output(
        [Path(sys.executable).with_name("ray"), "start", "--help"], text=True
    )
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
        assert all(f"--{name} " in usage for name in group["rayStartParams"])


@pytest.mark.cluster
def test_the_aws_example_launches_on_a_simulated_ec2_and_its_head_is_found(tmp_path, monkeypatch):
    import boto3
    from moto import mock_aws

    for name in ("HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(ROOT)
    with mock_aws(config={"iam": {"load_aws_managed_policies": True}}):
        ec2 = boto3.client("ec2", "us-west-2")
        image = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
        file = tmp_path / "cluster.yaml"
        file.write_text((ROOT / "docs/cluster-aws.yaml").read_text().replace("IMAGE_ID", image))
        with pytest.raises(BadInput, match="run `ray up` first"):
            login_to_head(file)
        config = _bootstrap_config(YAML(typ="safe").load(file))
        provider = _get_node_provider(config["provider"], config["cluster_name"])
        launched = {}
        for kind, about in zip(
            ("head", "worker"), config["available_node_types"].values(), strict=True
        ):
            tags = {TAG_RAY_NODE_KIND: kind, TAG_RAY_NODE_STATUS: STATUS_UP_TO_DATE}
            (launched[kind],) = provider.create_node(about["node_config"], tags, 1).values()
        launched["head"].reload()
        assert login_to_head(file).target == f"ubuntu@{launched['head'].public_ip_address}"
        assert launched["worker"].instance_lifecycle == "spot"
        rules = (
            r for g in ec2.describe_security_groups()["SecurityGroups"] for r in g["IpPermissions"]
        )
        assert {rule["FromPort"] for rule in rules if rule["IpRanges"]} == {22}
