from datetime import datetime

from pydantic import BaseModel, ConfigDict
from pydantic import Field as Described

from ..inputs import Name, Request, ZoneName


class FieldRequest(Request):
    name: Name = Described(examples=["North paddy"])
    timezone: ZoneName | None = Described(
        None, description="For photo times with no offset. Null means the server's."
    )


class Field(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    timezone: str | None
    created_at: datetime
    updated_at: datetime
