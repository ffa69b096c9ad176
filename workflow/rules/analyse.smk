# In:  the sealed rounds, review labels, typed balances and notes.
# Out: responses.parquet, scored.parquet, findings.csv, tables/, review/, power.csv, variants/,
#      summary/ and standing/.
#
# The rules parse, selection, judge, replies, findings, variant, power, planted, summary and standing.
# relay_assay/analyse/flow.py has the files of each, and knows when its settings or code have changed.


def wildcard_value(step, wildcards):
    return wildcards.get(step.wildcard) if step.wildcard else ""


def step_inputs(name, step):
    def files(w):
        value = wildcard_value(step, w)
        if step.wildcard == "variant" and value not in study(w.study).config.variants:
            stop(f"study {w.study} has no variant '{value}'")
        read = step.files(study(w.study), step.reads, value)
        return read | {"outdated": step_alarm(w.study, name, value)}

    return files


@functools.cache
def step_alarm(study_name, name, value):
    outdated = workflow.is_main_process and not flow.is_current(study(study_name), name, value)
    return alarm(study_name, f"{name}-{value}", outdated)


def step_output(pattern):
    path = "results/{study}/" + pattern.rstrip("/")
    return directory(path) if pattern.endswith("/") else path


def step_arguments(name, step):
    return lambda w: shlex.join([w.study, f"--name={name}", f"--value={wildcard_value(step, w)}"])


for step_name, step in flow.STEPS.items():

    rule:
        name:
            step_name
        input:
            unpack(step_inputs(step_name, step)),
            [step_output(pattern) for pattern in step.after],
        output:
            **{name: step_output(pattern) for name, pattern in step.writes.items()},
        params:
            arguments=step_arguments(step_name, step),
        shell:
            "{STEP} analyse.flow.take {params.arguments}"
