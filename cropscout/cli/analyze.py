"""`cropscout analyze` and `cropscout demo`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cropscout.settings import Settings

from . import output


def analyze(
    paths: Annotated[list[Path], Argument(help="Photos, or folders of them.", readable=False)],
    pack: Annotated[
        str, Option(help="A shipped pack's name, or a pack's folder.")
    ] = "trap-insects",
    json: Annotated[bool, Option("--json", help="Print one JSON line a photo.")] = False,
    out: Annotated[
        Path | None, Option(file_okay=False, help="Write annotated pictures and a CSV here.")
    ] = None,
) -> None:
    """Count what is on photos. Exits with 1 if any of them could not be analysed."""
    from cropscout.gateway.analyses.schemas import printable
    from cropscout.gateway.local import analyse_files
    from cropscout.packs.library import open_pack

    from .inputs import find_photos
    from .report import open_report

    chosen, (photos, others) = open_pack(pack), find_photos(paths)
    if others:
        names = ", ".join(printable(path.name) for path in others[:3])
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        output.err.print(f"Skipped, as not photos: {names}{more}")
    labels = chosen.manifest.label_names
    table, failures = output.table("Photo", *labels, "Notes"), 0
    with (
        open_report(out, photos, labels) if out else nullcontext() as report,
        output.progress_bar(unless_printing=json) as progress,
    ):
        results = analyse_files(photos, chosen, Settings(), report.save_picture if report else None)
        for path, analysis in progress.track(results, len(photos), description="Analysing"):
            name = printable(str(path), limit=None)
            if analysis.error:
                failures += 1
                output.err.print(f"error: {name}: {analysis.error.message}")
            if report:
                report.add(path, analysis)
            if json:
                print(analysis.model_dump_json(ensure_ascii=True), flush=True)
            elif analysis.counts is None:
                table.add_row(name, *["-"] * len(labels), "failed")
            else:
                notes = " ".join(warning.message for warning in analysis.warnings)
                table.add_row(name, *map(str, analysis.counts.values()), notes)
    if not json:
        output.out.print(table)
    if failures:
        output.err.print(f"{failures} of {len(photos)} photos could not be analysed.")
        raise Exit(1)


def demo(
    out: Annotated[Path, Option(file_okay=False, help="Where the files go.")] = Path(
        "cropscout-demo"
    ),
) -> None:
    """Draw a synthetic trap board and analyse it."""
    from cropscout.photos import encode_jpeg
    from cropscout.synthetic.board import draw_board

    pixels, moths = draw_board()
    out.mkdir(parents=True, exist_ok=True)
    (photo := out / "synthetic-board.jpg").write_bytes(encode_jpeg(pixels))
    print(f"Drew a synthetic board with {len(moths)} moths, a lure, a clip and leaves.")
    analyze([photo], out=out)
    print(f"The annotated picture is in {out}. A drawing says nothing about accuracy.")
    print("Next, try a photo of your own: cropscout analyze PHOTO --out results")
