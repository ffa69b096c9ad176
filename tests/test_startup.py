"""A command waits only for the libraries that it needs."""

import subprocess
import sys
from pathlib import Path

import pytest

import relay_assay

SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
before = set(sys.modules)
from relay_assay.cli import main
try:
    main(sys.argv[2:])
finally:
    loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
    print(*loaded - sys.stdlib_module_names, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("words", "start"),
    [("--help", "usage: assay"), ("check --help", "usage: assay check"), ("--version", "assay 0.")],
)
def test_only_the_standard_library_is_imported(words, start):
    source = Path(relay_assay.__file__).parents[1]
    command = [sys.executable, "-c", SCRIPT, source, *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(start)
    assert done.stderr.split() == ["relay_assay"]


def test_planning_a_round_does_not_import_the_slowest_library():
    """scipy.stats is slow to import, and only judging needs it."""
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); import relay_assay.campaign.collecting;"
        " from relay_assay import checks; checks.registry(); print('scipy.stats' in sys.modules)"
    )
    command = [sys.executable, "-c", script, Path(relay_assay.__file__).parents[1]]
    assert subprocess.check_output(command, text=True) == "False\n"
