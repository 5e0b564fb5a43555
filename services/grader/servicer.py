import math
from collections.abc import Iterable

import grpc

from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import Library
from cropscout.rpc.server import Service
from cropscout.v1 import grader_pb2 as messages
from cropscout.v1 import grader_pb2_grpc

from .curves import fit_curves
from .photo import grade_photo
from .survey import audpc, grade_survey


class Grader(grader_pb2_grpc.GraderServiceServicer, Service):
    full_name = "cropscout.v1.GraderService"

    def __init__(self, library: Library) -> None:
        self._library = library

    def add_to(self, server: grpc.Server) -> None:
        grader_pb2_grpc.add_GraderServiceServicer_to_server(self, server)

    def check(self) -> None:
        """It needs the store only for an uploaded pack that it has not yet seen."""

    def GradePhoto(
        self, request: messages.GradePhotoRequest, context: object
    ) -> messages.GradePhotoResponse:
        manifest = self._library.find(request.pack).manifest
        disease, boxes = manifest.require_disease(), (found.box for found in request.detections)
        if not request.width or not request.height:
            raise CropScoutError(Code.INVALID_REQUEST, "the photo's width and height are needed")
        if manifest.task == "regions" and not request.cover:
            raise CropScoutError(Code.INVALID_REQUEST, "a pack of regions needs Segment's cover")
        _check("a box's edges", (e for b in boxes for e in (b.x0, b.y0, b.x1, b.y1)))
        _check("cover", request.cover.values(), 0, 1)
        return grade_photo(request, manifest, disease)

    def GradeSurvey(
        self, request: messages.GradeSurveyRequest, context: object
    ) -> messages.GradeSurveyResponse:
        disease = self._library.outline(request.pack).require_disease()
        _check("percent", (hill.percent for hill in request.hills), 0, 100)
        return grade_survey(request.hills, request.tally.plants, disease)

    def FitCurves(
        self, request: messages.FitCurvesRequest, context: object
    ) -> messages.FitCurvesResponse:
        _check("percent", (h.percent for sample in request.samples for h in sample.hills), 0, 100)
        return messages.FitCurvesResponse(fits=fit_curves(request.samples))

    def SumProgress(
        self, request: messages.SumProgressRequest, context: object
    ) -> messages.SumProgressResponse:
        days, values = [p.day for p in request.points], [p.value for p in request.points]
        _check("days and values", days + values)
        return messages.SumProgressResponse(audpc=audpc(days, values))


def _check(name: str, values: Iterable[float], low: float = -1e9, high: float = 1e9) -> None:
    if not all(low <= value <= high or math.isclose(value, high) for value in values):
        raise CropScoutError(Code.INVALID_REQUEST, f"{name} must be from {low:g} to {high:g}")
