"""Markers to print, and how far apart to lay them."""

import io
import math
from functools import cache
from itertools import pairwise, product

from cropscout.errors import Code, CropScoutError
from cropscout.v1.geo_pb2 import PlanMarkersResponse

from .codes import shortened
from .plates import MIN_PLATE_PX, SEARCH_SIDE_PX
from .reading import DECODED_SIDE_PX

ALPHABET = "ACFJKRTY347"  # none looks like itself or like another when turned
FONT_PT = 205
CHARACTER_CM, PLATE_CM = 5.2, 21.0  # on A4
MIN_CHARACTER_PX = 14
SPACING = 1.1  # in footprints, so that a frame sees at most one marker


@cache
def series() -> list[str]:
    """Any two differ in three places, and still differ when any one character is hidden."""
    codes, taken, base = [], set[str](), len(ALPHABET)
    for a, b, c in product(range(base), repeat=3):
        # A polynomial's values at five points: two such agree at two points at most.
        code = "".join(ALPHABET[(c + b * x + a * x * x + x**3) % base] for x in range(5))
        parts = set(shortened(code))
        # The recogniser tends to merge a doubled character.
        if not parts & taken and all(left != right for left, right in pairwise(code)):
            codes.append(code)
            taken |= parts
    return codes


def print_markers(count: int, skip: int) -> tuple[list[str], bytes]:
    from reportlab.lib.pagesizes import A4
    from reportlab.pdfgen.canvas import Canvas

    if not 0 < count <= len(series()) - skip:
        message = f"count must be at least 1, and with skip at most {len(series())}"
        raise CropScoutError(Code.INVALID_REQUEST, message)
    codes, buffer, (height, width) = series()[skip : skip + count], io.BytesIO(), A4
    canvas = Canvas(buffer, (width, height), invariant=True)
    canvas.setTitle("CropScout markers")
    for code in codes:
        canvas.setFont("Helvetica-Bold", FONT_PT)
        canvas.drawCentredString(width / 2, height / 2 - 0.36 * FONT_PT, code)
        canvas.showPage()
    canvas.save()
    return codes, buffer.getvalue()


def footprint_m(height_m: float, fov_deg: float) -> float:
    return 2 * height_m * math.tan(math.radians(fov_deg) / 2)


def plan_markers(height_m: float, fov_deg: float, frame_px: int) -> PlanMarkersResponse:
    if not (0.1 <= height_m <= 1000 and 1 <= fov_deg <= 170 and frame_px >= 100):
        message = (
            "height is from 0.1 to 1000 m, field of view from 1 to 170°, frame from 100 pixels"
        )
        raise CropScoutError(Code.INVALID_REQUEST, message)
    footprint = footprint_m(height_m, fov_deg)
    character_cm = 100 * footprint * MIN_CHARACTER_PX / min(frame_px, 2 * DECODED_SIDE_PX)
    plate_cm = 100 * footprint * 1.5 * MIN_PLATE_PX / min(frame_px, SEARCH_SIDE_PX)
    return PlanMarkersResponse(
        footprint_m=footprint,
        spacing_m=SPACING * footprint,
        markers_per_hectare=min(math.ceil(10_000 / (SPACING * footprint) ** 2), 10**9),
        min_character_cm=character_cm,
        min_plate_cm=plate_cm,
        a4_suffices=character_cm <= CHARACTER_CM and plate_cm <= PLATE_CM,
    )
