"""The sequential test on the engine: it stops early, resumes, goes on, and is recomputed."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd

from relay_assay.analyse import flow
from relay_assay.campaign.reference import Reference
from relay_assay.campaign.studies import open_study
from relay_assay.cli import main
from relay_assay.collect.frozen import thaw
from relay_assay.collect.journal import Journal
from relay_assay.collect.responses import read_journal

ALONE = ("--checks", "dilution")


def asked(folder, round="r1"):
    rows = read_journal(Journal(Path(folder, "data/check/journal"), round)).responses
    return [(r.relay, r.item, r.trial, r.text) for r in rows if r.workload == "dilution"]


def missable(finding):
    return int(re.search(r"Up to about (\d+)%", finding["detail"])[1])


def test_a_swap_is_flagged_early_and_no_more_is_bought(check):
    code, result = check("swapped", *ALONE, "--output", "out")
    assert (code, result["concerns"]["model"], result["can_go_on"]) == (1, "flag", False)
    assert len(asked("out")) <= 80 and not Path("out/data/check/pilot").exists()
    assert check("swapped", *ALONE, "--output", "out")[1]["spent_usd"] == 0


def test_a_pass_says_what_it_could_miss_and_a_second_run_adds_evidence(check, flags):
    code, first = check("honest", *ALONE, "--output", "out")
    (found,) = first["checks"]
    assert (code, found["n"], len(asked("out"))) == (0, 100, 200)
    assert "could have been missed" in found["detail"]

    # With no cap, it only shows the result again.
    assert main(flags("honest", *ALONE, "--output", "out")) == 0
    assert [entry.name for entry in open_study(Path("out"), "check").rounds] == ["r1"]

    code, second = check("honest", *ALONE, "--output", "out")
    (more,) = second["checks"]
    assert (code, more["n"]) == (0, 200) and missable(more) < missable(found)
    assert not {row[:3] for row in asked("out")} & {row[:3] for row in asked("out", "r2")}

    table = Path("out/results/check/tables/dilution.csv")
    before = table.read_bytes()
    shutil.rmtree("out/results")
    flow.run(open_study(Path("out"), "check"), last="findings")
    assert table.read_bytes() == before and pd.read_csv(table).n.tolist() == [100, 200]


def test_a_run_that_the_cap_cut_buys_nothing_twice(check):
    code, short = check("honest", *ALONE, "--output", "cut", cap=0.3)
    assert code == 2 and short["spent_usd"] <= 0.3 and 10 < len(asked("cut")) < 200
    assert check("honest", *ALONE, "--output", "cut")[0] == 0
    bought = [row[:3] for row in asked("cut")]
    assert len(bought) == len(set(bought)) == 200


def test_the_default_check_fits_two_dollars_at_ten_and_fifty_by_ending_the_test_early(check):
    code, result = check("honest", cap=2)
    (found,) = (each for each in result["checks"] if each["check"] == "dilution")
    assert (code, found["status"]) == (0, "pass") and result["spent_usd"] <= 2
    assert 52 <= found["n"] < 100 and result["can_go_on"]


def test_its_official_arm_can_serve_as_a_reference(check):
    check("honest", *ALONE, "--output", "out")
    assert main(["reference", "check", "--directory", "out", "--output", "big.json"]) == 0
    against = (*ALONE, "--reference", "big.json")
    assert check("swapped", *against, official=False)[1]["concerns"]["model"] == "flag"
    assert check("honest", *against, official=False)[1]["concerns"]["model"] == "pass"


def test_a_check_that_stopped_early_says_how_to_complete_its_reference(check, capsys):
    check("swapped", *ALONE, "--output", "out")
    assert main(["reference", "check", "--directory", "out", "--output", "big.json"]) == 0
    assert thaw(Path("big.json"), Reference).context.waves is None
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert main(command[1:]) == 0 and "too few" not in capsys.readouterr().out
    bought = read_journal(Journal(Path("out/data/check/reference"), "r1-big")).responses
    assert {row.role for row in bought} == {"official"}

    # What was bought is kept, so that it needs no cap again.
    assert main(command[1:-1]) == 0 and "too few" not in capsys.readouterr().out
    against = (*ALONE, "--reference", "big.json")
    (passed,) = check("honest", *against, official=False)[1]["checks"]
    (flagged,) = check("swapped", *against, official=False)[1]["checks"]
    assert (passed["status"], passed["n"], flagged["status"]) == ("pass", 100, "flag")
    assert flagged["n"] <= 20 and flagged["low"] > 0.5


def test_with_nothing_to_compare_the_model_is_said_to_be_untested(check, flags, capsys):
    some = ("--checks", "dilution", "metering", "permissions")
    _, result = check("swapped", *some, official=False)
    assert result["concerns"] == dict.fromkeys(result["concerns"], "untested") | {"safety": "pass"}
    main(flags("swapped", *some, "--max-usd", 2, official=False))
    assert "CONSISTENT AS FAR AS TESTED" in capsys.readouterr().out
