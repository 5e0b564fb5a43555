import json
import subprocess

import numpy as np
import pytest

from cropscout.boxes import Boxes
from cropscout.packs.library import shipped_pack
from cropscout.settings import Settings
from cropscout.training.evaluation import evaluate, tabulate
from cropscout.training.evaluation.boxes import fair_threshold, score
from cropscout.training.formats import read_dataset
from cropscout.training.labels import for_scoring, with_grades
from deploy.stack.process import CROPSCOUT


def row(count, start=0):
    return np.array([[20 * n, 0, 20 * n + 10, 10] for n in range(start, start + count)], float)


def found(xyxy, scores):
    return Boxes(xyxy, np.array(scores, float), np.zeros(len(xyxy), int))


def test_scores_equal_those_worked_out_on_paper():
    # Hit, miss, hit, of four true boxes: precision 1 to recall 1/4, then 2/3 to recall 1/2.
    guesses = found(np.r_[row(1), row(1, 50), row(1, 1)], [0.9, 0.8, 0.3])
    scores = score([guesses], [Boxes.certain(row(4))], threshold=0.5)
    assert scores.ap50 == pytest.approx((26 + 25 * 2 / 3) / 101)
    assert (scores.precision, scores.recall, scores.count_error) == (0.5, 0.25, 0.5)


def test_scoring_has_no_cap_on_detections():
    scores = score([found(row(350), [0.9] * 350)], [Boxes.certain(row(350))], 0.5)
    assert (scores.ap50, scores.recall) == (pytest.approx(1), 1)


def test_finding_nothing_scores_zero():
    scores = score([found(np.empty((0, 4)), [])], [Boxes.certain(row(2))], 0.5)
    assert (scores.ap50, scores.precision, scores.count_error) == (0, None, 1)


def test_one_carelessly_labelled_photo_does_not_move_the_threshold():
    guesses = found(row(5), [0.9, 0.8, 0.7, 0.6, 0.2])
    truths = [Boxes.certain(row(count)) for count in (4, 4, 1)]
    assert fair_threshold([guesses] * 3, truths) == 0.6


@pytest.mark.parametrize("data", ["sticky-cards", "backlit-cards"])
def test_the_shipped_pack_scores_what_its_card_says(real_photos, pack, data):
    command = [CROPSCOUT, "evaluate", "trap-insects", real_photos / data, "--json"]
    scores = json.loads(subprocess.check_output(command))
    stated = next(line for line in pack.card.splitlines() if line.startswith(f"| {data}")).split(
        "|"
    )
    assert scores["ap50"] == pytest.approx(float(stated[3]), abs=0.005)
    assert scores["count_error"] == pytest.approx(float(stated[6].strip("% ")) / 100, abs=0.01)


@pytest.mark.parametrize("name", ["rice-leaves", "coffee-leaves", "soy-field"])
def test_a_plant_pack_scores_what_its_card_says(real_photos, name):
    pack = shipped_pack(name)
    rows = (line.strip("| ").split(" | ") for line in pack.card.splitlines() if line[:2] == "| ")
    titles, *columns = zip(*rows, strict=True)
    assert columns
    for folder, *cells in columns:
        data = for_scoring(read_dataset(real_photos / folder, "test"), pack.manifest)
        result = evaluate(pack, with_grades(data, real_photos / folder / "test"), Settings())
        measured = dict(tabulate({"": result}))
        for title, cell in zip(titles[1:], cells, strict=True):
            if cell != "-":  # another processor may round a photo or two the other way
                margin = 3.1 if "%" in cell else 0.03
                stated = pytest.approx(float(cell.strip("%")), abs=margin)
                assert float(measured[title].strip("%")) == stated, title
