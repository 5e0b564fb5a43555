"""What routes ask for by annotation."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Path, Request

from cropscout.errors import Code, CropScoutError

from .accounts.models import ApiKey
from .accounts.roles import Role
from .parts import GatewayParts


async def _parts(request: Request) -> GatewayParts:
    parts: GatewayParts = request.app.state.parts
    return parts


def _caller_with(role: Role, *also: Role) -> Callable[[Request], Awaitable[ApiKey]]:
    async def caller(request: Request) -> ApiKey:
        key: ApiKey = request.state.key  # from the guard
        if not Role(key.role).covers(role) and key.role not in also:
            raise CropScoutError(
                Code.FORBIDDEN, f"this needs the {role} role; the key is {key.role}"
            )
        return key

    return caller


Parts = Annotated[GatewayParts, Depends(_parts)]
Viewer = Annotated[ApiKey, Depends(_caller_with(Role.VIEWER))]
Member = Annotated[ApiKey, Depends(_caller_with(Role.MEMBER))]
Uploader = Annotated[ApiKey, Depends(_caller_with(Role.MEMBER, Role.TRAP))]
Admin = Annotated[ApiKey, Depends(_caller_with(Role.ADMIN))]
Identifier = Annotated[str, Path(pattern=r"^[^\x00]+$")]
