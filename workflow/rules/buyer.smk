# In:  a study's standing and, for the reports, the sealed journals behind its flags.
# Out: board.html and, on request, board.zh.html and reports/<language>/.


rule board:
    input:
        CODE,
        standing="results/{study}/standing.json",
    output:
        "results/{study}/board.html",
    params:
        all_settings,
    shell:
        "{STEP} present.board.building.write_board {wildcards.study:q}"
        " --standing {input.standing:q} --board {output:q}"


rule chinese_board:
    input:
        CODE,
        standing="results/{study}/standing.json",
    output:
        "results/{study}/board.zh.html",
    params:
        all_settings,
    shell:
        "{STEP} present.board.building.write_board {wildcards.study:q}"
        " --standing {input.standing:q} --board {output:q} --language zh"


rule reports:
    input:
        CODE,
        standing="results/{study}/standing.json",
    output:
        "results/{study}/reports/{language,en|zh}/index.csv",
    params:
        all_settings,
    shell:
        "{STEP} present.reports.writing.write_all {wildcards.study:q}"
        " --language {wildcards.language} --standing {input.standing:q} --index {output:q}"
