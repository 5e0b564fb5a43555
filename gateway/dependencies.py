"""What routes ask for by annotation."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Path, Request

from cropscout.errors import Code, CropScoutError

from .accounts.roles import Role
from .callers import Caller
from .parts import GatewayParts


async def _parts(request: Request) -> GatewayParts:
    parts: GatewayParts = request.app.state.parts
    return parts


def _caller_with(role: Role, *also: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def allowed(request: Request) -> Caller:
        caller: Caller = request.state.caller  # from the guard
        if not caller.role.covers(role) and caller.role not in also:
            message = f"this needs the {role} role; yours is {caller.role}"
            raise CropScoutError(Code.FORBIDDEN, message)
        return caller

    return allowed


Parts = Annotated[GatewayParts, Depends(_parts)]
Viewer = Annotated[Caller, Depends(_caller_with(Role.VIEWER))]
Member = Annotated[Caller, Depends(_caller_with(Role.MEMBER))]
Uploader = Annotated[Caller, Depends(_caller_with(Role.MEMBER, Role.TRAP))]
Admin = Annotated[Caller, Depends(_caller_with(Role.ADMIN))]
Identifier = Annotated[str, Path(pattern=r"^[^\x00]+$")]
