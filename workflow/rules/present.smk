# In:  a study's findings, tables, power and variants.
# Out: figures/, paper.html and paper.pdf.

PAPER_SOURCES = sorted((HOME / "paper").rglob("*.*"))


def analyses(wildcards):
    folder = f"results/{wildcards.study}"
    variants = study(wildcards.study).config.variants
    return [
        f"{folder}/results.json",
        f"{folder}/power.csv",
        *(f"{folder}/variants/{name}/results.json" for name in variants),
    ]


def authors_text(wildcards):
    opened = study(wildcards.study)
    names = (opened.config.paper.setting, opened.config.paper.discussion)
    return [opened.config_dir / name for name in names if name]


rule figures:
    input:
        analyses,
        code("present"),
    output:
        directory("results/{study}/figures"),
    shell:
        "{STEP} figures {wildcards.study:q}"


rule paper:
    input:
        analyses,
        authors_text,
        rules.figures.output,
        PAPER_SOURCES,
    output:
        "results/{study}/paper.html",
        "results/{study}/paper.pdf",
    params:
        settings("title", "paper"),
    shell:
        "{STEP} paper {wildcards.study:q}"
