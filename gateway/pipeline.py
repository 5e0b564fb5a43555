"""The one path from a photo to its result. The CLI, the server and evaluation all take it."""

from collections.abc import Mapping, Sequence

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

from .analyses.results import Caution, Diagnosis, Finding, Result, Severity, count_labels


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
        _reject_debris(clients, seen.candidates, pack)
        _name_species(clients, [c for c in seen.candidates if c.detection.score >= threshold], pack)
        detections, cover = (
            sorted((c.detection for c in seen.candidates), key=lambda d: -d.score),
            {},
        )

    kept = (found for found in detections if found.score >= threshold)
    findings = [Finding.of(f"{pack.digest[:8]}-{n}", found) for n, found in enumerate(kept, 1)]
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


def _reject_debris(clients: Clients, candidates: Sequence[Candidate], pack: Pack) -> None:
    """Give each candidate its final score."""
    if (stage := pack.manifest.classifier) is None:
        return
    for sure in (candidate.detection for candidate in candidates if not candidate.crop):
        sure.score = stage.combine(sure.score, 1)
    if doubtful := [candidate for candidate in candidates if candidate.crop]:
        crops = [candidate.crop for candidate in doubtful]
        request = ClassifyRequest(pack=PackReference(digest=pack.digest), crops=crops)
        verdicts = clients.classifier.Classify(request).verdicts
        for candidate, verdict in zip(doubtful, verdicts, strict=True):
            candidate.detection.label = verdict.label
            candidate.detection.score = stage.combine(candidate.detection.score, 1 - verdict.debris)


def _name_species(clients: Clients, candidates: Sequence[Candidate], pack: Pack) -> None:
    if pack.manifest.species is None:
        return
    for candidate in candidates:
        candidate.detection.label = UNKNOWN
    if large := [candidate for candidate in candidates if candidate.portrait]:
        portraits = [candidate.portrait for candidate in large]
        request = NameSpeciesRequest(pack=PackReference(digest=pack.digest), portraits=portraits)
        namings = clients.classifier.NameSpecies(request).namings
        for candidate, naming in zip(large, namings, strict=True):
            candidate.detection.label, candidate.detection.species_score = (
                naming.label,
                naming.score,
            )
