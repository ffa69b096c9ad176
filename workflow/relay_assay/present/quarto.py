"""Running Quarto, and the Typst that comes with it."""

import os
import shutil
import subprocess
from pathlib import Path

from relay_assay.errors import AssayError

MISSING = (
    "Quarto was not found, so there is no paper and no PDF; everything else works without it.\n"
    "Get it from https://quarto.org/docs/get-started/ or with: conda install -c conda-forge quarto"
)
# Quarto's `env` shortcode prints any variable, so it is given only these, and never a key.
_PASSED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "CONDA_PREFIX")
_PASSED_PREFIXES = ("QUARTO_", "DENO_", "TYPST_", "XDG_")


def has_quarto() -> bool:
    return shutil.which("quarto") is not None


def run_quarto(folder: Path, *arguments: str) -> None:
    if not has_quarto():
        raise AssayError(MISSING)
    env = {k: v for k, v in os.environ.items() if k in _PASSED or k.startswith(_PASSED_PREFIXES)}
    done = subprocess.run(["quarto", *arguments], cwd=folder, env=env, capture_output=True)
    if done.returncode:
        raise AssayError(f"Quarto failed:\n{done.stderr.decode(errors='replace')[-3000:]}")
