"""Where the workflow is. Users' Snakefiles import this, so its name and SNAKEFILE are public."""

from relay_assay.study.study import HOME

SNAKEFILE = str(HOME / "workflow" / "Snakefile")
