CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
# conda alone holds back a command's output until it ends.
RUN := $(CONDA) run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) --prefix "$(CURDIR)/.conda"

.PHONY: all env test

all: env
	$(RUN) snakemake --cores 4

env: .conda/built

.conda/built: environment.yml
	$(if $(CONDA),,$(error Install micromamba, mamba or conda first: https://mamba.readthedocs.io))
	rm -rf .conda
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.conda" --file environment.yml
	touch $@

test: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) snakefmt --check Snakefile workflow/Snakefile workflow/rules
	$(RUN) mypy
	$(RUN) pytest -n 2 --dist loadgroup
