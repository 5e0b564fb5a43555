"""What a pack made from the peach-phosphorus template says of whole leaves."""

import json
import subprocess

import pytest

from cropscout.packs.library import shipped_pack, templates
from cropscout.packs.manifest import Manifest
from cropscout.services.grader.photo import grade_photo
from cropscout.services.grader.survey import grade_survey
from cropscout.v1.common_pb2 import Box, Detection
from cropscout.v1.grader_pb2 import GradePhotoRequest
from deploy.stack.process import CROPSCOUT

from ..helpers import board_jpeg

DETECTOR = dict(shipped_pack("rice-leaves").manifest.detector) | {"threshold": 0.5}
PEACH = Manifest(**dict(templates()["peach-phosphorus"]), detector=DETECTOR)


def leaf(label, x, score=0.9):
    return Detection(box=Box(x0=x, y0=0, x1=x + 20, y1=50), label=label, score=score)


def graded(*leaves, side=100):
    seen = GradePhotoRequest(width=side, height=side, detections=leaves)
    return grade_photo(seen, PEACH, PEACH.disease)


@pytest.mark.parametrize("side", [100, 1000])
def test_severity_is_a_share_of_the_leaves_however_far_the_camera_was(side):
    leaves = [
        leaf("deficient", 0),
        leaf("healthy", 10),
        leaf("healthy", 50),
        leaf("healthy", 80, 0.2),
    ]
    reply = graded(*leaves, side=side)  # they span 0 to 30 and 50 to 70, and the last is too faint
    assert (reply.severity.percent, reply.severity.of) == (pytest.approx(40), "leaf")
    assert (reply.diagnosis.label, reply.severity.lesions) == ("deficient", 1)
    assert not reply.severity.HasField("grade")


def test_healthy_leaves_are_not_a_disease():
    reply = graded(leaf("healthy", 0), leaf("healthy", 50))
    assert (reply.diagnosis.label, reply.severity.percent) == ("healthy", 0)


def test_a_photo_in_which_no_leaf_is_found_is_not_called_healthy():
    reply = graded(leaf("healthy", 0, score=0.2))
    assert (reply.diagnosis.label, reply.HasField("severity")) == ("unsure", False)


def test_a_survey_gives_the_share_of_trees_with_a_deficient_leaf():
    trees = [graded(leaf(label, 0)).severity for label in ["deficient"] * 3 + ["healthy"] * 7]
    survey = grade_survey(trees, [], PEACH.disease)
    assert (survey.diseased_percent, survey.severity.percent) == pytest.approx((30, 30))
    assert not survey.too_few_hills and not survey.HasField("level")


def test_the_survey_command_names_a_photo_with_no_leaf_and_leaves_it_out(tmp_path):
    rice = shipped_pack("rice-leaves")
    labels = [label.model_copy(update={"role": "host"}) for label in rice.manifest.labels[:1]]
    deaf = DETECTOR | {"threshold": 1}
    pack = rice.revised(labels=labels + rice.manifest.labels[1:], detector=deaf, subject=None)
    pack.write_folder(tmp_path / "pack")
    (tmp_path / "sky.jpg").write_bytes(board_jpeg())
    command = [CROPSCOUT, "survey", "sky.jpg", "--pack", "./pack", "--json"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Left out sky.jpg: the pack finds no leaf" in run.stderr
    assert json.loads(run.stdout)["summary"]["unusable"] == 1
