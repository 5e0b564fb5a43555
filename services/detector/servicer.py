from collections.abc import Iterable

import grpc

from cropscout.boxes import Boxes
from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import Library
from cropscout.packs.manifest import LOWEST_SCORE
from cropscout.photos import Photo
from cropscout.rpc.service import Service
from cropscout.runtimes import Runtime
from cropscout.stores import Store, photo_bytes
from cropscout.v1 import detector_pb2_grpc
from cropscout.v1.common_pb2 import Detection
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
        )
        candidates = [
            response.candidates.add(crop=found.crops.get(n), portrait=found.portraits.get(n))
            for n in range(len(found.boxes))
        ]
        _fill((each.detection for each in candidates), found.boxes, manifest.label_names)
        faint = (response.faint.add() for _ in range(len(found.faint)))
        _fill(faint, found.faint, manifest.label_names)
        return response

    def Segment(self, request: SegmentRequest, context: object) -> SegmentResponse:
        pack = self._library.find(request.pack)
        photo = Photo(photo_bytes(self._store, request.photo))
        found = segment(photo, pack, self._runtime)

        response = SegmentResponse(
            cover=found.cover, warnings=found.warnings, width=photo.width, height=photo.height
        )
        for region in found.regions:
            detection = response.regions.add(
                label=region.label, score=region.score, kind=region.kind
            )
            box = detection.box
            box.x0, box.y0, box.x1, box.y1 = region.xyxy
            for ring in region.rings:
                detection.polygons.add(xy=ring.ravel().tolist())
        return response


def _fill(detections: Iterable[Detection], boxes: Boxes, labels: list[str]) -> None:
    """In place, which is three times as quick as building messages and copying them in."""
    columns = boxes.xyxy.tolist(), boxes.scores.tolist(), boxes.classes.tolist()
    for detection, xyxy, score, position in zip(detections, *columns, strict=True):
        box, detection.score, detection.label = detection.box, score, labels[position]
        box.x0, box.y0, box.x1, box.y1 = xyxy
