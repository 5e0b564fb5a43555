"""The one path from a photo to its result. The CLI, the server and evaluation all take it."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from cropscout.errors import WRONG_SUBJECT
from cropscout.packs.manifest import UNKNOWN
from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients
from cropscout.v1.classifier_pb2 import ClassifyRequest, NameSpeciesRequest
from cropscout.v1.common_pb2 import Detection, PackReference, PhotoSource
from cropscout.v1.common_pb2 import Warning as PhotoWarning
from cropscout.v1.detector_pb2 import (
    Candidate,
    DetectRequest,
    DetectResponse,
    SegmentRequest,
    SegmentResponse,
)
from cropscout.v1.grader_pb2 import GradePhotoRequest, TrackCatchRequest

from .analyses.results import Caution, Diagnosis, Result, Severity, as_findings, count_labels


def run_pipeline(
    clients: Clients,
    photo: PhotoSource,
    pack: Pack,
    min_score: float | None = None,
    for_tracking: bool = False,
) -> Result:
    """`min_score` replaces the pack's thresholds, for drawing a precision-recall curve."""
    manifest, reference = pack.manifest, PackReference(digest=pack.digest)
    threshold = manifest.threshold if min_score is None else min_score
    seen: DetectResponse | SegmentResponse
    if manifest.task == "regions":
        seen = clients.detector.Segment(SegmentRequest(photo=photo, pack=reference))
        detections, cover = list(seen.regions), dict(seen.cover)
    else:
        seen = clients.detector.Detect(
            DetectRequest(
                photo=photo, pack=reference, min_score=min_score, for_tracking=for_tracking
            )
        )
        detections, cover = _judged(clients, seen.candidates, pack), {}
        _name_species(clients, seen.candidates, pack, threshold)

    findings = as_findings([d for d in detections if d.score >= threshold], pack.digest[:8])
    result = Result(
        findings=findings,
        counts=count_labels(findings, manifest.counted_names),
        cover={label: round(cover[label], 6) for label in manifest.label_names} if cover else None,
        warnings=[Caution.read(warning) for warning in seen.warnings],
    )
    if manifest.disease:
        grade(clients, pack, result, (seen.width, seen.height), detections, cover)
    if isinstance(seen, DetectResponse) and for_tracking:
        faint = [*detections[len(findings) :], *seen.faint]
        clues = TrackCatchRequest(landmarks=seen.landmarks, faint=faint, threshold=threshold)
        result.reading = clues.SerializeToString()
    return result


def grade(
    clients: Clients,
    pack: Pack,
    result: Result,
    size: tuple[int, int],
    detections: Sequence[Detection],
    cover: Mapping[str, float],
) -> None:
    """Add the diagnosis and severity to a result."""
    graded = clients.grader.GradePhoto(
        GradePhotoRequest(
            pack=PackReference(digest=pack.digest),
            width=size[0],
            height=size[1],
            # Outlines play no part in it, and are most of the bytes.
            detections=[
                Detection(box=d.box, label=d.label, score=d.score, kind=d.kind) for d in detections
            ],
            cover=cover,
            warnings=[PhotoWarning(**dict(warning)) for warning in result.warnings],
        )
    )
    result.warnings = [Caution.read(warning) for warning in graded.warnings]
    result.diagnosis = Diagnosis.read(graded.diagnosis)
    result.severity = Severity.read(graded.severity) if graded.HasField("severity") else None
    if any(warning.code == WRONG_SUBJECT for warning in graded.warnings):
        # On a photo of something else, a lesion would itself be a false diagnosis.
        result.findings, result.counts, result.cover = [], None, None


def _judged(clients: Clients, candidates: Sequence[Candidate], pack: Pack) -> list[Detection]:
    """With their final scores, the best first."""
    detections = [candidate.detection for candidate in candidates]
    if stage := pack.manifest.classifier:
        crops = {n: crop for n, candidate in enumerate(candidates) if (crop := candidate.crop)}
        request = ClassifyRequest(pack=PackReference(digest=pack.digest), crops=crops.values())
        answers = clients.classifier.Classify(request).verdicts if crops else ()
        verdicts = dict(zip(crops, answers, strict=True))
        for n, found in enumerate(detections):
            if verdict := verdicts.get(n):
                found.label = verdict.label
            found.score = stage.combine(found.score, 1 - verdict.debris if verdict else 1)
    return sorted(detections, key=attrgetter("score"), reverse=True)


def _name_species(
    clients: Clients, candidates: Sequence[Candidate], pack: Pack, threshold: float
) -> None:
    if pack.manifest.species is None:
        return
    candidates = [each for each in candidates if each.detection.score >= threshold]
    for candidate in candidates:
        candidate.detection.label = UNKNOWN
    if large := [candidate for candidate in candidates if candidate.portrait]:
        portraits = [candidate.portrait for candidate in large]
        request = NameSpeciesRequest(pack=PackReference(digest=pack.digest), portraits=portraits)
        namings = clients.classifier.NameSpecies(request).namings
        for candidate, naming in zip(large, namings, strict=True):
            candidate.detection.label = naming.label
            candidate.detection.species_score = naming.score
