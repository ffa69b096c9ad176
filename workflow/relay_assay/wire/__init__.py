"""The four protocols: a Request to HTTP, and HTTP to a Reply. Nothing here does I/O."""

from relay_assay.wire.parsing import parse
from relay_assay.wire.registry import auth_headers, encode, supports

__all__ = ["auth_headers", "encode", "parse", "supports"]
