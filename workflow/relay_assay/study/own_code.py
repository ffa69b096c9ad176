"""The researcher's own scorers and checks: how study.yaml names them, and the hash of their code.

Nothing here runs that code. The Snakefile imports this module, so it must not import anything slow.
"""

import ast
import hashlib
import re
from contextlib import suppress
from pathlib import Path, PurePath

from relay_assay.errors import AssayError
from relay_assay.questions.candidates import RULES
from relay_assay.user_files import read_limited


def scorer_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):
        raise ValueError("a scorer's name takes lower-case letters, digits, '_' and '-'")
    if name in RULES:
        raise ValueError(f"`{name}` is a built-in rule, so give your scorer another name")
    return name


def scorer_entry(entry: str) -> str:
    file, function = split_scorer(entry)
    if not (file.endswith(".py") and function.isidentifier()):
        raise ValueError('give a file and a function in it, as in "scorers.py:passes_tests"')
    return f"{file}:{function}"


def split_scorer(entry: str) -> tuple[str, str]:
    """The file and the function of an entry of `scorers`."""
    file, _, function = entry.rpartition(":")
    return file.strip(), function.strip()


def is_own_check(entry: str) -> bool:
    return entry.endswith(".py")


def check_name(entry: str) -> str:
    """The name of an entry of `checks`. A researcher's own check is named after its file."""
    return PurePath(entry).stem if is_own_check(entry) else entry


def _source(path: Path) -> bytes:
    """With Unix line endings, since Git changes them between machines."""
    try:
        return read_limited(path).replace(b"\r\n", b"\n")
    except OSError as error:
        raise AssayError(f"cannot read {path}: {error.strerror}") from None


def _imported_names(path: Path) -> set[str]:
    names: set[str] = set()
    # A file that does not parse is reported when it is run, with the line at fault.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(_source(path))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def code_files(path: Path) -> list[Path]:
    """The file, and then the modules and packages beside it that it imports, directly or not."""
    files = [path]
    for file in files:
        for name in sorted(_imported_names(file)):
            beside = [*path.parent.glob(f"{name}.py"), *sorted(path.parent.glob(f"{name}/**/*.py"))]
            files += [found for found in beside if found not in files]
    return files


def code_hash(path: Path) -> str:
    """The SHA-256 of `code_files`, joined. For a single file it is what `sha256sum` prints."""
    return hashlib.sha256(b"\0".join(map(_source, code_files(path)))).hexdigest()
