"""What a page's address may carry."""

from typing import Any

from pydantic import BaseModel, model_validator


class Filters(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too."""
        return {name: value for name, value in values.items() if value != ""}
