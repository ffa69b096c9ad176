# In:  config/<study>/ and the candidates.
# Out: a list of the bank's questions, and a receipt for each round.
#
# The frozen bank and the journals go under data/<study>/, and are never named as outputs, because
# Snakemake deletes outputs. These rules run where the keys are, never on a cluster.


rule bank:
    output:
        "results/{study}/bank.csv",
    priority: 1
    localrule: True
    shell:
        "{STEP} bank {wildcards.study:q} {SPEND}"


def before_round(wildcards):
    """Rounds are collected in order. One that is sealed does not care when the others were."""
    names = [entry.name for entry in study(wildcards.study).rounds]
    earlier = names[: names.index(wildcards.round)] if wildcards.round in names else []
    file = f"rounds/{earlier[-1]}/receipt.txt" if earlier else "bank.csv"
    return ancient(f"results/{wildcards.study}/{file}")


rule collect:
    input:
        before_round,
    output:
        "results/{study}/rounds/{round}/receipt.txt",
    priority: 1
    localrule: True
    shell:
        "{STEP} collect {wildcards.study:q} {wildcards.round:q} {SPEND}"
