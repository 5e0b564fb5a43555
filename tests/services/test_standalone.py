"""Each service as a process of its own."""

import signal
from concurrent.futures import ThreadPoolExecutor

import cv2
import grpc
import httpx
import pytest
import trustme
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from cropscout.errors import CropScoutError
from cropscout.photos import encode_jpeg
from cropscout.services.hosting import connect
from cropscout.settings import Settings
from cropscout.v1.classifier_pb2 import ClassifyRequest
from cropscout.v1.common_pb2 import PackReference, PhotoSource
from cropscout.v1.detector_pb2 import DetectRequest
from cropscout.v1.detector_pb2_grpc import DetectorServiceStub
from deploy.stack.installations import Embedded
from deploy.stack.process import free_port

from ..helpers import MOTHS, analyse, board, board_jpeg, eventually


class Parts(Embedded):
    def _start(self):
        """Tests start what they need."""

    def start(self, name, part):
        self.add_part(name, part).start()
        return f"127.0.0.1:{self.ports[name]}"


@pytest.fixture
def parts():
    with Parts(service_token="token") as installation:
        yield installation


def detect_request(content=None, **fields):
    return DetectRequest(photo=PhotoSource(content=content or board_jpeg()), **fields)


def test_a_stock_client_finds_the_service_and_needs_the_token(parts):
    with grpc.insecure_channel(parts.start("detector", "detector")) as channel:
        assert (
            "cropscout.v1.DetectorService"
            in ProtoReflectionDescriptorDatabase(channel).get_services()
        )
        detect = DetectorServiceStub(channel).Detect
        for metadata in ([], [("authorization", "Bearer wrong")]):
            with pytest.raises(grpc.RpcError) as caught:
                detect(detect_request(), metadata=metadata)
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        token = [("authorization", "Bearer token")]
        assert len(detect(detect_request(), metadata=token).candidates) >= MOTHS
        with pytest.raises(grpc.RpcError) as caught:
            detect(detect_request(b"%PDF"), metadata=token)
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert ("cropscout-code", "photo_unsupported") in caught.value.trailing_metadata()


def test_two_replicas_both_get_calls_and_one_may_die(parts, pack):
    addresses = [parts.start(name, "detector") for name in ("one", "two")]
    settings = Settings(detector_url=f"ipv4:{','.join(addresses)}", service_token="token")
    with connect(settings) as clients:
        for _ in range(8):
            analyse(clients, pack, board_jpeg())
        calls = [
            parts.processes[name].log.read_text().count("Detect ok") for name in ("one", "two")
        ]
        assert min(calls) >= 3
        parts.processes["one"].kill()
        assert [len(analyse(clients, pack, board_jpeg()).findings) for _ in range(4)] == [MOTHS] * 4


def test_sigterm_lets_a_call_in_progress_finish(parts):
    settings = Settings(detector_url=parts.start("detector", "detector"), service_token="token")
    process = parts.processes["detector"]
    slow = detect_request(encode_jpeg(cv2.resize(board()[0], (8000, 6000))))
    with connect(settings) as clients, ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(clients.detector.Detect, slow) for _ in range(8)]
        eventually(lambda: "Detect ok" in process.log.read_text())
        process.running.send_signal(signal.SIGTERM)
        assert all(len(call.result().candidates) >= MOTHS for call in calls)
    assert process.running.wait(30) == 0
    assert "Detect ok" in process.log.read_text().partition("draining")[2]


def test_tls_is_spoken_and_checked(parts, pack):
    authority, folder = trustme.CA(), parts.folder
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    issued.private_key_pem.write_to_path(folder / "tls.key")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.crt")
    parts.configure(tls_certificate=folder / "tls.crt", tls_key=folder / "tls.key")
    common = {"detector_url": parts.start("detector", "detector"), "service_token": "token"}
    with connect(Settings(**common, tls_ca=folder / "ca.crt")) as clients:
        assert len(analyse(clients, pack, board_jpeg()).findings) == MOTHS
    for wrong in (None, folder / "stranger.crt"):
        with connect(Settings(**common, tls_ca=wrong)) as clients:
            assert not clients.readiness()["detector"]


def test_the_metrics_port_needs_its_token(parts):
    parts.configure(metrics_port=(port := free_port()), metrics_token="scrape")
    parts.start("ingest", "ingest")
    eventually(lambda: "listening" in parts.processes["ingest"].log.read_text())
    url = f"http://127.0.0.1:{port}/metrics"
    assert httpx.get(url).status_code == 401
    assert (
        "cropscout_rpc_seconds" in httpx.get(url, headers={"Authorization": "Bearer scrape"}).text
    )


def test_a_service_will_not_face_the_network_without_a_token():
    with Parts() as parts:
        result = parts.cli("serve", "ingest", "--host", "0.0.0.0")
    assert result.returncode == 2 and "CROPSCOUT_SERVICE_TOKEN" in result.stderr


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (
            lambda c: c.detector.Detect(detect_request(pack=PackReference(name="x"))),
            "pack_not_found",
        ),
        (lambda c: c.detector.Detect(detect_request(min_score=0)), "invalid_request"),
        (lambda c: c.classifier.Classify(ClassifyRequest(crops=[b"short"])), "invalid_request"),
    ],
)
def test_a_bad_request_gets_its_code(clients, call, code):
    with pytest.raises(CropScoutError) as caught:
        call(clients)
    assert caught.value.code == code


@pytest.mark.stack
@pytest.mark.parametrize(
    ("dependency", "affected"),
    [("triton", {"detector", "classifier"}), ("minio", {"ingest", "detector", "geo"})],
)
def test_health_follows_dependencies(stack, dependency, affected):
    with connect(stack.settings()) as clients:
        stack.processes[dependency].kill()
        try:
            assert {name for name, ready in clients.readiness().items() if not ready} == affected
            assert httpx.get(f"{stack.url}/readyz").is_success == ("ingest" not in affected)
            assert httpx.get(f"{stack.url}/healthz").is_success
        finally:
            stack.processes[dependency].start()
        eventually(lambda: all(clients.readiness().values()))
