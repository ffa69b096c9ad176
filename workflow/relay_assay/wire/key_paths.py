"""The dotted paths of a reply's JSON keys, such as `choices[].message.role`.

Most replies have the same keys. So each is first reduced to its shape, which is quick, and the
paths are worked out once for each shape.
"""

from functools import lru_cache
from typing import Any

from relay_assay.wire.values import storable

MAX_KEYS = 500
MAX_KEY_LENGTH = 200
# The shapes of larger bodies are not kept, or a relay could fill the memory with them.
MAX_CACHED_BYTES = 50_000
_NESTING = frozenset((dict, list))
# The keys inside these are the model's or the caller's, and say nothing of the server.
_OPAQUE = frozenset(("args", "arguments", "input", "parameters", "input_schema", "schema"))

# An object's keys, and then a pair for each nested value: its key or None in a list, and its shape.
type Shape = tuple[Any, ...]
# Those of a reply's documents, as a set that keeps their order.
type Shapes = dict[Shape, None]


def shape_of(value: dict[str, Any] | list[Any]) -> Shape:
    if isinstance(value, list):
        return tuple([(None, shape_of(item)) for item in value if type(item) in _NESTING])
    shape: list[Any] = [*value]
    for name, child in value.items():
        if type(child) in _NESTING and child and name not in _OPAQUE:
            shape.append((name, shape_of(child)))
    return tuple(shape)


def key_paths(shapes: Shapes, body_size: int) -> list[str]:
    """In alphabetical order."""
    paths_in = _paths_in if body_size <= MAX_CACHED_BYTES else _paths_in.__wrapped__
    return list(paths_in(*shapes))


@lru_cache(maxsize=256)
def _paths_in(*shapes: Shape) -> list[str]:
    paths: set[str] = set()

    def add(shape: Shape, parent: str) -> None:
        for part in shape:
            name, nested = (part, ()) if isinstance(part, str) else part
            path = f"{parent}[]" if name is None else f"{parent}.{name}" if parent else name
            if len(path) <= MAX_KEY_LENGTH and len(paths) < MAX_KEYS:
                if name is not None:
                    paths.add(path)
                add(nested, path)

    for shape in shapes:
        add(shape, "")
    return sorted(map(storable, paths))
