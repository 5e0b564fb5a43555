"""Commands that make and measure packs."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cropscout.errors import Code, CropScoutError
from cropscout.settings import Settings

from . import output

if TYPE_CHECKING:
    from cropscout.training.evaluation import Evaluation

Data = Annotated[Path, Argument(exists=True, help="A COCO file, or a folder that holds one.")]


def train(
    data: Data,
    out: Annotated[Path, Option(file_okay=False, help="The folder for the new pack.")],
    recipe: Annotated[str, Option(help="The only recipe is compact.")] = "compact",
    minutes: Annotated[float, Option(help="Time to learn; export takes about one more.")] = 20,
    name: Annotated[str | None, Option(help="The pack's name; by default the folder's.")] = None,
    version: Annotated[str, Option(help="The pack's version.")] = "1",
    any_board: Annotated[
        bool,
        Option(
            "--any-board",
            help="For a pack that counts all insects: also learn from repainted boards with "
            "drawn moths and debris, so that it works on other kinds of trap.",
        ),
    ] = False,
    seed: int = 0,
) -> None:
    """Train a pack. If DATA has a train subfolder, only that is read. Run it again to resume."""
    if not importlib.util.find_spec("timm"):
        message = "training needs the train extra: pip install '.[train]', or uv run --extra train"
        raise CropScoutError(Code.UNAVAILABLE, message)
    from cropscout.training.coco import read_coco
    from cropscout.training.plan import Plan, name_from

    name = name or name_from(out)
    plan = Plan.model_validate(
        {"name": name, "version": version, "recipe": recipe, "minutes": minutes}
        | {"seed": seed, "any_board": any_board}
    )
    dataset = read_coco(data, "train")
    output.err.print(f"{len(dataset.photos)} photos, {dataset.box_count} boxes: {dataset.labels}")
    from cropscout.training.run import train_pack

    with output.progress_bar() as progress:
        held_back = train_pack(dataset, plan, out, Settings(), progress)
    output.out.print(f"Wrote {out}. On the photos that were held back and chose its thresholds:")
    _print_evaluation(held_back)


def evaluate(
    pack: Annotated[str, Argument(help="A shipped pack's name, or a pack's folder.")],
    data: Data,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a pack through the serving code. If DATA has a test subfolder, only that is read."""
    from cropscout.packs.library import open_pack
    from cropscout.training import evaluation
    from cropscout.training.coco import read_coco

    result = evaluation.evaluate(open_pack(pack), read_coco(data, "test"), Settings())
    if json:
        print(result.model_dump_json())
    else:
        _print_evaluation(result)


def _print_evaluation(result: "Evaluation") -> None:
    output.out.print(
        f"{result.pack} {result.version}: {result.photos} photos, {result.boxes} boxes"
    )
    table = output.table("", "AP50", "Precision", "Recall", "Count error")
    table.add_row("Whole pack", *result.cells())
    if result.without_second_stage:
        table.add_row("Stage one alone", *result.without_second_stage.cells())
    output.out.print(table)
