"""The manual's shell and Python examples, run as they stand.

A page's blocks run in order in one shell, against a server, among synthetic photos. A block that
matches `TOO_MUCH` is only parsed: by bash, and its `cropscout` commands by the real parser.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from benchmarks.drawn_field import DrawnField
from cropscout.cli import app
from cropscout.gateway.accounts.service import create_organization
from cropscout.gateway.database import Database
from deploy.stack.installations import Embedded
from deploy.stack.process import clean_environment, free_port
from deploy.stack.tools import program

from .drawings import dot_pack, dotted_board, leaf_pack, spotted_leaf
from .helpers import MOTHS, board_jpeg
from .programs import require

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
# It installs, trains, measures, needs a cluster, or is the server that these tests start.
TOO_MUCH = re.compile(
    r"\./run|\b(pip|docker|kubectl|benchmarks)\b|cropscout (train|teach|serve\s*$)"
)
PRINTED = {
    "README": [f'"counts":{{"insect":{MOTHS}}}'],
    "api": [
        f"board.jpg done {{'insect': {MOTHS}}}\nnot_found\n",
        f"analysis.finished {{'insect': {MOTHS}}}",
        '"label": "insect"',
    ],
    "disease": ["Concordance", '"hill":"1"'],
    "drone": ["2 sent", '"treat_above_percent"'],
    "packs": ['"current":true'],
    "traps": ['"spodoptera_litura":1'],
}


def blocks(page):
    """Each as shell code."""
    forms = {"sh": "{}", "python": "python - <<'PYTHON'\n{}PYTHON\n"}
    tokens = MarkdownIt().parse(PAGES[page].read_text("utf-8"))
    return [forms[token.info].format(token.content) for token in tokens if token.info in forms]


def runnable(page):
    return [block for block in blocks(page) if not TOO_MUCH.search(block)]


@pytest.fixture(scope="module")
def own_server():
    """Not the shared one, since the examples back up and prune all that it holds."""
    with Embedded(webhook_networks="127.0.0.1") as server:
        yield server


@pytest.fixture(scope="module")
def files():
    """What the examples take the reader to have."""
    boards = "board.jpg next-board.jpg trap-7.jpg sheet.jpg my-photos/a.jpg july/a.jpg"
    leaves = "hill-1.jpg leaves/a.jpg north-field/a.jpg season/2026-07-01/a.jpg"
    field = DrawnField(5, 5)
    return {
        **{name: board_jpeg() for name in boards.split()},
        **{name: spotted_leaf(2) for name in leaves.split()},
        **{f"north/{n}.jpg": spotted_leaf(n) for n in range(8)},
        "grades.csv": b"file,grade\n" + b"".join(b"north/%d.jpg,%d\n" % (n, n) for n in range(8)),
        **{f"flight/{n}.jpg": field.photo(shot) for n, shot in enumerate(field.sweep(1, 2))},
        "boundary.geojson": field.boundary(),
        "my-boards/images/a.jpg": dotted_board(1),
        "my-boards/labels/a.txt": b"0 0.5 0.5 0.1 0.1",
        "my-boards/classes.txt": b"insect",
        ".curlrc": b'fail\nnoproxy = "*"',  # so that an error's answer stops the page
    }


@pytest.fixture
def folder(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    leaf_pack("my-pack").write_folder(tmp_path / "my-pack")
    dot_pack().write_folder(tmp_path / "my-trap")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_a_pages_examples_run(page, own_server, folder):
    shorthand = re.search(r"^api\(\).*\n", PAGES["api"].read_text("utf-8"), re.MULTILINE)[0]
    script = shorthand + "".join(runnable(page))
    require("curl", *{"jq", "zip", "uvx"} & {*script.split()})
    paths = [Path(sys.executable).parent, os.environ["PATH"]]
    if "grpcurl" in script:
        require("micromamba")
        paths.append(Path(program("grpcurl")).parent)
    ports = {"8000": own_server.ports["gateway"], "9000": free_port(), "50052": free_port()}
    script = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), script)
    with closing(Database.open(own_server.settings())) as database:
        key = create_organization(database, page.lower()).key
    added = {"KEY": key, "CURL_HOME": str(folder), "PATH": os.pathsep.join(map(str, paths))}

    printed = run_bash(script, folder, clean_environment(own_server.environment | added))
    assert [text for text in PRINTED.get(page, ()) if text not in printed] == [], printed[-3000:]


def run_bash(script, folder, environment):
    """Ends whatever the script leaves running. Its input answers a prompt for a password."""
    with (log := folder / ".log").open("wb") as output:
        shell = subprocess.Popen(
            ["bash", "-eu", "-o", "pipefail", "-c", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with suppress(subprocess.TimeoutExpired):
        shell.communicate(b"paddy-at-dawn\n" * 2, timeout=180)
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    assert shell.wait() == 0, log.read_text("utf-8")[-3000:]
    return log.read_text("utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) != runnable(page)])
def test_the_examples_that_cannot_run_here_parse_and_name_real_files(page):
    for block in filter(TOO_MUCH.search, blocks(page)):
        subprocess.run(["bash", "-n", "-c", block], check=True)
        for name in re.findall(r"\b(?:scripts|deploy|benchmarks)/[\w./-]+", block):
            assert name.endswith(".env") or (ROOT / name).exists(), name
        lines = block.replace("\\\n", "")
        for line in re.findall(r"^(?:\./run (?:--\S+ )*)?cropscout (.*)", lines, re.MULTILINE):
            parse(shlex.split(line, comments=True))


def parse(words):
    """Raises for an unknown command or option, or an option that lacks its value."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_parser(typer.Context(command)).parse_args(words)
