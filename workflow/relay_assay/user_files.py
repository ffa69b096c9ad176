"""Reading a file that a user named, which may be the wrong one and larger than memory."""

import os
from pathlib import Path

from relay_assay.errors import AssayError

# For what people write: settings, tables, prose and code.
TYPED_BYTES = 10_000_000
# For what programs write: references, banks and clips.
STORED_BYTES = 500_000_000


def read_limited(path: Path, max_bytes: int = TYPED_BYTES) -> bytes:
    with path.open("rb") as file:
        # A pipe has no size, and so is read up to the limit.
        size = os.fstat(file.fileno()).st_size
        content = b"" if size > max_bytes else file.read(-1 if size else max_bytes + 1)
    if max(size, len(content)) > max_bytes:
        raise AssayError(f"{path} is over {max_bytes // 10**6} MB, the limit for such a file.")
    return content
