"""The scale at which a pack looks at a photo."""

import math

MAX_ENLARGEMENT = 2.0


def working_scale(width: int, height: int, working_pixels: int) -> float:
    """By area, so that one board gives one result whatever the camera's size and shape."""
    return min(MAX_ENLARGEMENT, math.sqrt(working_pixels / (width * height)))
