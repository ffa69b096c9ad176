"""Random streams named by what they are for, so that adding one never shifts another."""

import hashlib


def seed_for(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256("\x1f".join(map(str, parts)).encode()).digest()[:8])
