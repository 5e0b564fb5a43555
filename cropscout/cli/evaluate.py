"""The command that measures packs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cropscout.settings import Settings

from . import output

if TYPE_CHECKING:
    from cropscout.training.evaluation import Evaluation

Data = Annotated[
    Path, Argument(exists=True, help="Photos with COCO or YOLO labels, or with masks.")
]


def evaluate(
    pack: Annotated[str, Argument(help="A shipped pack's name, or a pack's folder.")],
    data: Data,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a pack through the serving code. If DATA has a test subfolder, only that is read."""
    from cropscout.packs.library import open_pack
    from cropscout.training import evaluation, labels
    from cropscout.training.evaluation.species import evaluate_species
    from cropscout.training.formats import has_labels, read_dataset, split_folder
    from cropscout.training.species.examples import read_examples

    chosen = open_pack(pack)
    result: Evaluation
    if chosen.manifest.species and not has_labels(data, "test"):
        crops = read_examples(data, "test", chosen.manifest.counted_labels)
        result = evaluate_species(chosen, crops, Settings())
    else:
        dataset = labels.for_scoring(read_dataset(data, "test"), chosen.manifest)
        dataset = labels.with_grades(dataset, split_folder(data, "test"))
        result = evaluation.evaluate(chosen, dataset, Settings())
    if json:
        print(result.model_dump_json())
    else:
        print_evaluation(result)


def print_evaluation(result: "Evaluation") -> None:
    from cropscout.training.evaluation import tabulate

    output.out.print(f"{result.pack} {result.version}: {result.photos} photos")
    output.print_rows(tabulate({"Whole pack": result}))
