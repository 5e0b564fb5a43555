"""The one path from a photo to its result. The CLI, the server and evaluation all take it."""

from collections import Counter

from cropscout.errors import WRONG_SUBJECT
from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients
from cropscout.v1.classifier_pb2 import ClassifyRequest
from cropscout.v1.common_pb2 import Detection, PackReference, PhotoSource, Pose, Position
from cropscout.v1.detector_pb2 import (
    Candidate,
    DetectRequest,
    DetectResponse,
    SegmentRequest,
    SegmentResponse,
)
from cropscout.v1.geo_pb2 import Frame, PlaceFramesRequest, ReadFrameRequest, Reading
from cropscout.v1.grader_pb2 import GradePhotoRequest, GradePhotoResponse
from cropscout.v1.ingest_pb2 import RenderPreviewRequest

from .analyses.schemas import (
    Caution,
    Diagnosis,
    Finding,
    GivenPose,
    Location,
    PhotoFacts,
    Result,
    Severity,
)
from .fields.layout import Layout


def run_pipeline(
    clients: Clients, photo: PhotoSource, pack: Pack, min_score: float | None = None
) -> Result:
    """`min_score` replaces the pack's thresholds, for drawing a precision-recall curve."""
    manifest, reference = pack.manifest, PackReference(digest=pack.digest)
    seen: DetectResponse | SegmentResponse
    if manifest.task == "regions":
        seen = clients.detector.Segment(SegmentRequest(photo=photo, pack=reference))
        detections, cover = list(seen.regions), dict(seen.cover)
    else:
        request = DetectRequest(photo=photo, pack=reference, min_score=min_score)
        seen = clients.detector.Detect(request)
        detections, cover = _second_stage(clients, list(seen.candidates), pack), {}
        detections.sort(key=lambda found: -found.score)

    threshold = manifest.threshold if min_score is None else min_score
    kept = (found for found in detections if found.score >= threshold)
    findings = [Finding.of(f"{pack.digest[:8]}-{n}", found) for n, found in enumerate(kept, 1)]
    counts = Counter(finding.label for finding in findings)
    result = Result(
        findings=findings,
        counts={label: counts[label] for label in manifest.counted_names},
        cover={label: round(cover[label], 6) for label in manifest.label_names} if cover else None,
        warnings=[Caution.read(warning) for warning in seen.warnings],
    )
    if manifest.disease:
        evidence = GradePhotoRequest(
            pack=reference,
            width=seen.width,
            height=seen.height,
            detections=detections,
            cover=cover,
            warnings=seen.warnings,
        )
        _add_grades(result, clients.grader.GradePhoto(evidence))
    return result


def locate(
    clients: Clients,
    photo: PhotoSource,
    facts: PhotoFacts,
    result: Result,
    layout: Layout | None = None,
    flight_pose: GivenPose | None = None,
) -> None:
    """The last step for an aerial pack: add to the result where the frame lies."""
    result.reading = clients.geo.ReadFrame(
        ReadFrameRequest(photo=photo)
    ).reading.SerializeToString()
    request = PlaceFramesRequest(
        field=layout.as_message() if layout else None,
        frames=[as_frame(facts.name, facts, result.reading, flight_pose)],
    )
    result.location = Location.read(clients.geo.PlaceFrames(request).placements[0])


def as_frame(name: str, facts: PhotoFacts, reading: bytes, flight_pose: GivenPose | None) -> Frame:
    """What was given with the photo wins over what was given for the flight."""
    pose = dict(facts.pose or ())
    for given in filter(None, (flight_pose, facts.given_pose)):
        pose |= given.model_dump(exclude_none=True)
        if given.height_m is not None:
            pose["height_source"] = "given"
        if given.heading_deg is not None:
            pose |= {"heading_source": "given", "heading_doubt_deg": None}
    position = Position(**dict(facts.position)) if facts.position else None
    return Frame(id=name, reading=Reading.FromString(reading), position=position, pose=Pose(**pose))


def annotate(
    clients: Clients, photo: PhotoSource, pack: Pack, result: Result, long_side_px: int
) -> bytes:
    """A JPEG of the photo with its findings drawn on it."""
    request = RenderPreviewRequest(
        photo=photo,
        long_side_px=long_side_px,
        detections=[finding.as_detection() for finding in result.findings],
        colours={
            each.name: int(each.colour[1:], 16) for each in pack.manifest.labels if each.colour
        },
    )
    return clients.ingest.RenderPreview(request).jpeg


def _add_grades(result: Result, graded: GradePhotoResponse) -> None:
    result.warnings = [Caution.read(warning) for warning in graded.warnings]
    result.diagnosis = Diagnosis.read(graded.diagnosis)
    if graded.HasField("severity"):
        result.severity = Severity.read(graded.severity)
    if any(warning.code == WRONG_SUBJECT for warning in graded.warnings):
        # On a photo of something else, a lesion would itself be a false diagnosis.
        result.findings, result.counts, result.cover = [], None, None


def _second_stage(clients: Clients, candidates: list[Candidate], pack: Pack) -> list[Detection]:
    stage = pack.manifest.classifier
    if stage is None:
        return [candidate.detection for candidate in candidates]
    sure = [candidate.detection for candidate in candidates if not candidate.crop]
    for detection in sure:
        detection.score = stage.combine(detection.score, 1)
    doubtful = [candidate for candidate in candidates if candidate.crop]
    if doubtful:
        crops = [candidate.crop for candidate in doubtful]
        request = ClassifyRequest(pack=PackReference(digest=pack.digest), crops=crops)
        verdicts = clients.classifier.Classify(request).verdicts
        for candidate, verdict in zip(doubtful, verdicts, strict=True):
            candidate.detection.label = verdict.label
            candidate.detection.score = stage.combine(candidate.detection.score, 1 - verdict.debris)
    return sure + [candidate.detection for candidate in doubtful]
