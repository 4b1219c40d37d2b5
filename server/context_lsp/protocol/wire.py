"""What all of the protocol's shapes are made of."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Json = dict[str, Any]

# The bound keeps every figure exact in JavaScript and in SQLite.
Count = Annotated[int, Meta(ge=0, le=2**53)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Share = Annotated[float, Meta(gt=0, le=1)]
Name = Annotated[str, Meta(min_length=1)]


class Wire(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """A shape of the protocol: camelCase keys, and optional ones left out."""
