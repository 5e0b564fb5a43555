"""The one path from a photo to its result. The CLI, the server and evaluation all take it."""

from collections import Counter

from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients
from cropscout.v1.classifier_pb2 import ClassifyRequest
from cropscout.v1.common_pb2 import Detection, PackReference, PhotoSource
from cropscout.v1.detector_pb2 import Candidate, DetectRequest

from .analyses.schemas import Caution, Finding, Result


def run_pipeline(
    clients: Clients, photo: PhotoSource, pack: Pack, min_score: float | None = None
) -> Result:
    """`min_score` replaces the pack's thresholds, for drawing a precision-recall curve."""
    reference = PackReference(digest=pack.digest)
    seen = clients.detector.Detect(DetectRequest(photo=photo, pack=reference, min_score=min_score))
    detections = _second_stage(clients, list(seen.candidates), pack)
    threshold = pack.manifest.threshold if min_score is None else min_score
    kept = sorted((d for d in detections if d.score >= threshold), key=lambda d: -d.score)

    findings = [_finding(f"{pack.digest[:8]}-{n}", found) for n, found in enumerate(kept, 1)]
    counts = Counter(finding.label for finding in findings)
    return Result(
        findings=findings,
        counts={label: counts[label] for label in pack.manifest.label_names},
        warnings=[Caution(code=each.code, message=each.message) for each in seen.warnings],
    )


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


def _finding(identifier: str, detection: Detection) -> Finding:
    box = detection.box
    return Finding(
        id=identifier,
        label=detection.label,
        score=round(detection.score, 4),
        box=[round(box.x0, 1), round(box.y0, 1), round(box.x1, 1), round(box.y1, 1)],
    )
