"""Time a season's pages on PostgreSQL, with 1,000 traps: python -m benchmarks.pages

One synthetic trap goes through the pipeline, and its rows are then copied to the other traps.
"""

import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa

from cropscout.gateway.database import EVERYONE, Database
from cropscout.gateway.tables import metadata
from cropscout.photos import encode_jpeg
from cropscout.synthetic.season import draw_season
from deploy.stack.installations import Stack

TRAPS, NIGHTS, CALLS = 1000, 120, 200


def copy_rows(table: str, **changed: str) -> sa.TextClause:
    names = metadata.tables[table].columns.keys()
    values = ", ".join(changed.get(name, f'"{name}"') for name in names)
    listed = ", ".join(f'"{name}"' for name in names)
    source = f"{table}, generate_series(1, {TRAPS - 1}) n"
    return sa.text(f"INSERT INTO {table} ({listed}) SELECT {values} FROM {source}")


def main() -> None:
    with (
        Stack() as stack,
        stack.client() as api,
        closing(Database.open(stack.settings())) as database,
    ):
        trap = api.post(
            "/v1/traps", json={"name": "a", "timezone": "UTC", "target": "insect"}
        ).json()["id"]
        findings, start = 0, datetime.now(UTC) - timedelta(NIGHTS)
        for night, pixels in enumerate(draw_season([1, 2] * (NIGHTS // 2), range(0, NIGHTS, 12))):
            form = {"trap": trap, "taken_at": (start + timedelta(night)).isoformat()}
            reply = api.post(
                "/v1/analyses",
                data=form,
                files={"photo": encode_jpeg(pixels)},
                headers={"Prefer": "wait=60"},
            )
            findings += len(reply.json()["findings"])
        with database.write(EVERYONE) as session:
            session.execute(copy_rows("traps", id="id || n", unchecked="NULL"))
            # No page reads the landmarks or the history.
            blank = {
                "reading": "''",
                "history": "''",
                "created_at": "created_at + n * interval '1 ms'",
            }
            session.execute(
                copy_rows(
                    "analyses", id="id || n", trap="trap || n", subject="subject || n", **blank
                )
            )
            session.execute(sa.text("ANALYZE"))
        print(f"{TRAPS} traps, {TRAPS * NIGHTS} photos, {TRAPS * findings} findings")
        print("| Page | p50 | p95 |\n|---|---|---|")
        pages = (
            "traps/{}/series",
            "traps/{}/series?period=week",
            "traps",
            "analyses?trap={}",
            "analyses",
        )
        for page in pages:
            times = []
            for _ in range(CALLS):
                path, started = (
                    page.format(f"{trap}{random.randrange(1, TRAPS)}"),
                    time.perf_counter(),
                )
                api.get(f"/v1/{path}").raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
            print(
                "| `/v1/{}` | {:.0f} ms | {:.0f} ms |".format(
                    page.format("ID"), *np.percentile(times, [50, 95])
                )
            )


if __name__ == "__main__":
    main()
