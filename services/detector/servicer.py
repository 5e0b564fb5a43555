from collections.abc import Iterator

import grpc

from cropscout.boxes import Boxes
from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import Library
from cropscout.packs.manifest import LOWEST_SCORE
from cropscout.photos import Photo
from cropscout.rpc.server import Service
from cropscout.runtimes import Runtime
from cropscout.stores import Store, photo_bytes
from cropscout.v1 import detector_pb2_grpc
from cropscout.v1.common_pb2 import Box, Detection
from cropscout.v1.detector_pb2 import DetectRequest, DetectResponse, SegmentRequest, SegmentResponse

from .detection import find_candidates
from .segmentation import segment


class Detector(detector_pb2_grpc.DetectorServiceServicer, Service):
    full_name = "cropscout.v1.DetectorService"

    def __init__(self, store: Store, library: Library, runtime: Runtime) -> None:
        self._store, self._library, self._runtime = store, library, runtime

    def add_to(self, server: grpc.Server) -> None:
        detector_pb2_grpc.add_DetectorServiceServicer_to_server(self, server)

    def check(self) -> None:
        self._store.prepare()
        self._runtime.check()

    def Detect(self, request: DetectRequest, context: object) -> DetectResponse:
        pack = self._library.find(request.pack)
        manifest = pack.manifest
        floor = request.min_score if request.HasField("min_score") else manifest.candidate_floor
        if not LOWEST_SCORE <= round(floor, 6) <= 1:
            raise CropScoutError(Code.INVALID_REQUEST, f"min_score is from {LOWEST_SCORE} to 1")
        photo = Photo(photo_bytes(self._store, request.photo))
        found = find_candidates(photo, pack, self._runtime, floor, request.for_tracking)

        response = DetectResponse(
            warnings=found.warnings,
            width=photo.width,
            height=photo.height,
            landmarks=found.landmarks,
            faint=_detections(found.faint, manifest.label_names),
        )
        for index, detection in enumerate(_detections(found.boxes, manifest.label_names)):
            crop, portrait = found.crops.get(index, b""), found.portraits.get(index, b"")
            response.candidates.add(detection=detection, crop=crop, portrait=portrait)
        return response

    def Segment(self, request: SegmentRequest, context: object) -> SegmentResponse:
        pack = self._library.find(request.pack)
        photo = Photo(photo_bytes(self._store, request.photo))
        found = segment(photo, pack, self._runtime)

        response = SegmentResponse(
            cover=found.cover, warnings=found.warnings, width=photo.width, height=photo.height
        )
        for region in found.regions:
            x0, y0, x1, y1 = region.xyxy
            detection = response.regions.add(
                label=region.label, score=region.score, kind=region.kind
            )
            detection.box.CopyFrom(Box(x0=x0, y0=y0, x1=x1, y1=y1))
            for ring in region.rings:
                detection.polygons.add(xy=ring.ravel().tolist())
        return response


def _detections(boxes: Boxes, labels: list[str]) -> Iterator[Detection]:
    rows = zip(boxes.xyxy.tolist(), boxes.scores.tolist(), boxes.classes.tolist(), strict=True)
    for (x0, y0, x1, y1), score, position in rows:
        yield Detection(box=Box(x0=x0, y0=y0, x1=x1, y1=y1), label=labels[position], score=score)
