import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import shipped_pack, shipped_packs
from cropscout.packs.pack import Pack
from cropscout.photos import encode_jpeg
from cropscout.stores import Store, pack_key
from cropscout.v1.classifier_pb2 import ClassifyRequest
from cropscout.v1.common_pb2 import PackReference, PhotoSource

from ..accounts.service import lock_organization
from ..analyses.schemas import PackUsed
from ..database import EVERYONE
from ..parts import GatewayParts
from ..pipeline import run_pipeline
from .models import PackRecord
from .schemas import PackVersion


def current_pack(session: Session, name: str) -> PackUsed:
    if record := session.scalar(sa.select(PackRecord).filter_by(name=name, current=True)):
        return PackUsed.model_validate(record, from_attributes=True)
    return PackUsed.of(shipped_pack(name))


def present(record: PackRecord) -> PackVersion:
    return PackVersion.model_validate(record, from_attributes=True)


def shipped_versions(session: Session) -> list[PackVersion]:
    replaced = set(session.scalars(sa.select(PackRecord.name).filter_by(current=True)))
    return [
        PackVersion(
            **dict(PackUsed.of(pack)),
            description=pack.manifest.description,
            current=name not in replaced,
            shipped=True,
        )
        for name, pack in shipped_packs().items()
    ]


def find_version(session: Session, name: str, version: str) -> PackVersion | None:
    if record := session.scalar(sa.select(PackRecord).filter_by(name=name, version=version)):
        return present(record)
    shipped = (v for v in shipped_versions(session) if (v.name, v.version) == (name, version))
    return next(shipped, None)


def require_version(session: Session, name: str, version: str) -> PackVersion:
    if found := find_version(session, name, version):
        return found
    raise CropScoutError(Code.PACK_NOT_FOUND, f"there is no version {version!r} of {name!r}")


def make_current(session: Session, organization_id: str, name: str, version: str) -> PackVersion:
    lock_organization(session, organization_id)
    require_version(session, name, version)
    for record in session.scalars(sa.select(PackRecord).filter_by(name=name)):
        record.current = record.version == version
    return require_version(session, name, version)


def upload(parts: GatewayParts, organization_id: str, archive: bytes) -> PackVersion:
    """The pack becomes current once it has run on the real services."""
    from cropscout.packs.graphs import check_graphs  # onnx is slow to import

    pack = Pack.from_zip(archive)
    check_graphs(pack)
    used = PackUsed.of(pack)
    with parts.database.read(organization_id) as session:
        _is_known(session, used)
    parts.store.put(pack_key(pack.digest), pack.to_zip())
    try:
        _try_out(parts, pack)
    except CropScoutError as error:
        with parts.database.read(EVERYONE) as session:
            in_use = session.scalar(sa.select(PackRecord).filter_by(digest=pack.digest).limit(1))
        if error.code == Code.PACK_INVALID and not in_use:
            parts.store.delete(pack_key(pack.digest))
        raise
    with parts.database.write(organization_id) as session:
        lock_organization(session, organization_id)
        if not _is_known(session, used):
            session.add(
                PackRecord(**dict(used), description=pack.manifest.description, current=False)
            )
        return make_current(session, organization_id, used.name, used.version)


def publish_shipped(store: Store) -> None:
    """So that work pinned to this release's packs can be finished by the services of any other."""
    store.prepare()
    for pack in shipped_packs().values():
        if store.get(pack_key(pack.digest)) is None:
            store.put(pack_key(pack.digest), pack.to_zip())


def _is_known(session: Session, used: PackUsed) -> bool:
    known = find_version(session, used.name, used.version)
    if known and known.digest != used.digest:
        message = (
            f"{used.name} already has another version {used.version!r}; change it in pack.toml"
        )
        raise CropScoutError(Code.CONFLICT, message)
    return known is not None


def _try_out(parts: GatewayParts, pack: Pack) -> None:
    """On frames of two shapes, since a graph exported for one size would fail on users' photos."""
    for shape in ((192, 256, 3), (320, 128, 3)):
        blank = encode_jpeg(np.full(shape, 200, np.uint8))
        run_pipeline(parts.clients, PhotoSource(content=blank), pack)
    if stage := pack.manifest.classifier:
        crops = [bytes(3 * stage.crop_px**2)] * 3
        request = ClassifyRequest(pack=PackReference(digest=pack.digest), crops=crops)
        parts.clients.classifier.Classify(request)
