"""Every route of the console."""

from fastapi import APIRouter

from . import assets
from .pages import door, fields, overview, packs, photos, reviewing, settings, traps

PARTS = assets, door, overview, photos, reviewing, traps, fields, packs, settings

router = APIRouter()
for part in PARTS:
    router.include_router(part.router)
