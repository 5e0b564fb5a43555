import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deploy.stack.installations import Embedded

from ..helpers import changed, problem, upload


def upload_through_every_stage(api, pack):
    """With a pack that is sure of nothing, so that the classifier is called."""
    unsure = pack.manifest.classifier.model_copy(update={"sure_score": 1.0})
    archive = changed(pack, name="unsure", classifier=unsure).to_zip()
    api.post("/v1/packs", files={"pack": archive}).raise_for_status()
    return upload(api, pack="unsure")


def test_metrics_count_work_and_are_for_the_operator_only(api, server):
    def sample(name, **labels):
        text = server.client().get("/metrics").text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    before = sample("cropscout_analyses_total", outcome="done")
    upload(api)
    assert sample("cropscout_analyses_total", outcome="done") > before
    assert sample("cropscout_http_seconds_count", operation="create_analysis", status="201") > 0
    assert sample("cropscout_dependency_up") == 6
    assert problem(api.get("/metrics")) == (403, "forbidden")


@pytest.mark.stack
def test_one_request_id_runs_through_the_json_logs_of_every_part(stack, pack):
    with stack.client() as api:
        request_id = upload_through_every_stage(api, pack).headers["x-request-id"]
        api.get("/v1/packs")
    for name in ("gateway", "ingest", "detector", "classifier"):
        lines = map(json.loads, stack.processes[name].log.read_text().splitlines())
        assert {line["service"] for line in lines if line["request_id"] == request_id} == {name}


def test_one_trace_runs_from_the_request_through_the_queue_to_each_stage(pack):
    protos = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in protos.ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{collector.server_port}"
        with Embedded(otlp_endpoint=endpoint, metrics_token="scrape") as server:
            upload_through_every_stage(server.client(), pack)
            scraper = server.client("scrape")
            assert (scraper.get("/metrics").is_success, scraper.get("/v1/packs").status_code) == (
                True,
                401,
            )
        collector.shutdown()
    (trace_id,) = {span.trace_id for span in spans if span.name == "analysis"}
    names = {span.name for span in spans if span.trace_id == trace_id}
    assert names == {"POST", "StorePhoto", "analysis", "Detect", "Classify"}


def test_probes_and_the_openapi_document_need_no_key(server):
    for path in ("/healthz", "/readyz", "/openapi.json"):
        assert httpx.get(server.url + path).status_code == 200
