"""Pictures for people to look at."""

from collections.abc import Sequence

import cv2

from cropscout.photos import Photo, encode_jpeg
from cropscout.v1.common_pb2 import Detection

DEFAULT_SIDE_PX = 1024
# Told apart with any common colour blindness, and none is the yellow of a card.
_COLOURS = [(220, 38, 127), (0, 114, 178), (213, 94, 0), (0, 158, 115), (120, 94, 240), (0, 0, 0)]


def render_preview(photo: Photo, long_side_px: int, detections: Sequence[Detection]) -> bytes:
    pixels = photo.fitted(long_side_px)
    scale = pixels.shape[1] / photo.width
    line_px = max(1, round(max(pixels.shape) / 1000))
    labels = sorted({detection.label for detection in detections})
    for detection in detections:
        box, colour = detection.box, _COLOURS[labels.index(detection.label) % len(_COLOURS)]
        x0, y0, x1, y1 = (round(edge * scale) for edge in (box.x0, box.y0, box.x1, box.y1))
        cv2.rectangle(pixels, (x0, y0), (x1, y1), colour, line_px)

    font, text_px = cv2.FontFace("sans"), 10 + 10 * line_px
    for row, label in enumerate(labels):
        text = f"{label}: {sum(detection.label == label for detection in detections)}"
        origin = (text_px // 2, round(text_px * (1.4 * row + 1.2)))
        x, y, width, height = cv2.getTextSize((0, 0), text, origin, font, text_px)
        plate = (x - 6, y - 3, width + 12, height + 6)
        cv2.rectangle(pixels, plate, _COLOURS[row % len(_COLOURS)], cv2.FILLED)
        cv2.putText(pixels, text, origin, (255, 255, 255), font, text_px)
    return encode_jpeg(pixels)
