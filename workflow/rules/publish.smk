# In:  a study's parsed rounds, config, labels and typed balances.
# Out: bundle/ and bundle.zip. The private names of the relays go under data/<study>/private/.


rule publish:
    input:
        expand("results/{study}/bundle.zip", study=STUDIES),
    localrule: True


rule bundle:
    input:
        analyses,
        authors_text,
        "config/{study}/study.yaml",
        code("publish", "present"),
        PAPER_SOURCES,
    output:
        directory("results/{study}/bundle"),
        "results/{study}/bundle.zip",
    shell:
        "{STEP} publish {wildcards.study:q}"
