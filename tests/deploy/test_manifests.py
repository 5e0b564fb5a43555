import secrets
import subprocess
from functools import partial

import pytest
import trustme
import yaml

from deploy.stack.installations import SERVICES
from deploy.stack.process import Process, free_port, listens
from deploy.stack.tools import program, promtool

from ..helpers import eventually
from .conftest import ROOT

pytestmark = pytest.mark.stack
OPTIONAL = ("ingress", "autoscaling", "gpu", "retention", "tls")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Talks to a real kube-apiserver, on which no pod starts."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    store, peers, port = (free_port() for _ in range(3))
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters")
    trustme.CA().private_key_pem.write_to_path(folder / "accounts.key")
    store_url, peers_url = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peers}"
    etcd = [
        program("etcd"),
        "--listen-client-urls",
        store_url,
        "--advertise-client-urls",
        store_url,
    ]
    etcd += ["--listen-peer-urls", peers_url, "--initial-advertise-peer-urls", peers_url]
    etcd += ["--initial-cluster", f"default={peers_url}"]
    api = [program("kube-apiserver"), f"--etcd-servers={store_url}", f"--secure-port={port}"]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=certs"]
    api += ["--token-auth-file=tokens", "--endpoint-reconciler-type=none"]
    api += ["--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"]
    api += [f"--service-account-{kind}-file=accounts.key" for kind in ("key", "signing-key")]
    processes = [
        Process(etcd, {}, folder / "etcd.log", partial(listens, store)),
        Process(api, {}, folder / "api.log", partial(listens, port)),
    ]

    def run(*arguments, manifests=None):
        command = [program("kubectl"), f"--server=https://127.0.0.1:{port}", f"--token={token}"]
        command += ["--insecure-skip-tls-verify", "--kubeconfig=/dev/null", f"--cache-dir={folder}"]
        return subprocess.run(
            [*command, *arguments], input=manifests, capture_output=True, text=True
        )

    try:
        for process in processes:
            process.start()
        eventually(lambda: run("get", "--raw", "/readyz").returncode == 0)
        run("apply", "-f", ROOT / "deploy/k8s/base/namespace.yaml").check_returncode()
        yield partial(run, "apply", "-f", "-", "--dry-run=server", "--warnings-as-errors")
    finally:
        for process in reversed(processes):
            process.kill()


@pytest.mark.parametrize("components", [(), OPTIONAL], ids=["default", "everything"])
def test_a_real_api_server_accepts_the_manifests_as_restricted(kubectl, render, components):
    result = kubectl(manifests=render(*components))
    assert result.returncode == 0, result.stderr


def test_that_check_does_catch_a_violation(kubectl, render):
    result = kubectl(manifests=render().replace("runAsNonRoot: true", "runAsNonRoot: false"))
    assert result.returncode != 0 and "restricted" in result.stderr


def test_every_container_has_limits_and_every_server_a_probe(render):
    documents = list(yaml.safe_load_all(render(*OPTIONAL)))
    pods = [d["spec"]["template"]["spec"] for d in documents if "template" in d.get("spec", {})]
    assert len(pods) == 9
    for pod in pods:
        assert "readinessProbe" in pod["containers"][0]
        for container in pod["containers"] + pod.get("initContainers", []):
            assert {"cpu", "memory"} <= container["resources"]["limits"].keys()
            assert container["image"] != "cropscout"


def test_the_gateway_finds_each_service_by_a_headless_name(render):
    documents = list(yaml.safe_load_all(render()))
    (settings,) = (d["data"] for d in documents if d["kind"] == "ConfigMap")
    services = {d["metadata"]["name"]: d["spec"] for d in documents if d["kind"] == "Service"}
    for part in SERVICES:
        host, port = settings[f"CROPSCOUT_{part.upper()}_URL"].split(":")
        assert services[host]["clusterIP"] == "None"  # so the name gives each pod's address
        assert int(port) in [each["port"] for each in services[host]["ports"]]


def test_no_secret_has_a_default():
    for folder, fails in (("base", False), ("example", True)):
        command = [program("kubectl"), "kustomize", ROOT / "deploy/k8s" / folder]
        result = subprocess.run(command, capture_output=True, text=True)
        assert "kind: Secret" not in result.stdout and bool(result.returncode) == fails


def test_the_compose_file_is_valid_with_secrets_and_refused_without(tmp_path):
    (tmp_path / "none").touch()
    (tmp_path / "all").write_bytes(
        subprocess.check_output([ROOT / "scripts/make-secrets", "compose"])
    )
    compose = [program("docker-compose"), "-f", ROOT / "deploy/compose.yaml", "--env-file"]
    codes = [
        subprocess.run([*compose, tmp_path / f, "config", "-q"]).returncode for f in ("all", "none")
    ]
    assert codes == [0, 1]


def test_promtool_accepts_the_alerts_and_sees_them_fire():
    for arguments in (
        "check rules alerts.yaml",
        "test rules alerts.test.yaml",
    ):
        result = subprocess.run([promtool(), *arguments.split()], cwd=ROOT / "deploy/prometheus")
        assert result.returncode == 0
