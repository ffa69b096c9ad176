# In:  config/<study>/ and the candidates.
# Out: a list of the bank's questions, and a receipt for each round.
#
# The frozen bank and the journals go under data/<study>/, and are never named as outputs, because
# Snakemake deletes outputs. These rules run where the keys are, never on a cluster.


def stale_stamp(wildcards):
    """Set when the rule's output does not match the journals, which are no rule's outputs."""
    round = wildcards.get("round")
    stale = workflow.is_main_process and round in stale_rounds(wildcards.study)
    return alarm(wildcards.study, f"round-{round}" if round else "bank", stale)


def bank_settings(wildcards):
    """The settings that decide which banks and panels the study needs."""
    opened = study(wildcards.study)
    checks = {check for entry in opened.rounds for check in opened.checks_of(entry)}
    return [*opened.config.targets, *sorted(checks), *sorted({row.target for row in opened.relays})]


rule bank:
    input:
        stale_stamp,
    output:
        "results/{study}/bank.csv",
    priority: 1
    localrule: True
    params:
        bank_settings,
    shell:
        "{STEP} campaign.steps.bank {wildcards.study:q} --listing {output:q} {SPEND}"


def before_round(wildcards):
    """Rounds are collected in order, but a newer earlier round must not rerun a sealed one."""
    names = [entry.name for entry in study(wildcards.study).rounds]
    earlier = names[: names.index(wildcards.round)] if wildcards.round in names else []
    file = f"rounds/{earlier[-1]}/receipt.txt" if earlier else "bank.csv"
    before = f"results/{wildcards.study}/{file}"
    if wildcards.round not in stale_rounds(wildcards.study):
        return ancient(before)
    # The bank's job will run. Snakemake ignores the stamps of the jobs after such a job, and only
    # follows the inputs that are not ancient.
    return [before, f"results/{wildcards.study}/bank.csv"]


rule collect:
    input:
        before_round,
        stale_stamp,
    output:
        "results/{study}/rounds/{round}/receipt.txt",
    priority: 1
    localrule: True
    shell:
        "{STEP} campaign.steps.collect {wildcards.study:q} --round {wildcards.round:q}"
        " --receipt {output:q} {SPEND}"
