import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
import skills_ref
from mcp import Client, StdioServerParameters

from buyer.made_up import Tables
from relay_assay.campaign.studies import open_study
from relay_assay.errors import AssayError
from relay_assay.quick.mcp_service import McpService
from relay_assay.scaffold import project_files, write_example, write_files

SKILL = Path(__file__).parents[2] / "skills" / "relay-assay"


@pytest.fixture
def project(lab, tmp_path):
    official = {"base_url": f"{lab}/official", "key_env": "OFFICIAL_KEY", "max_output_tokens": 100}
    model = official | {"model": "big", "input_price": 10, "output_price": 50}
    study = {"models": {"big": model}, "targets": {"big": {}}, "rounds": []}
    rows = ["relay,target,base_url,protocol,model,key_env,input_price,output_price"]
    rows += [f"{name},big,{lab}/{name},chat,big,RELAY_KEY,10,50" for name in ("odd", "honest")]
    config = {"study.yaml": json.dumps(study).encode(), "relays.csv": "\n".join(rows).encode()}
    write_files(tmp_path, project_files("mine", config))
    return tmp_path


def test_an_agent_keeps_to_the_users_relays_and_cap(project, lab):
    asked = {"relay": "odd", "checks": ["echo", "surplus"]}
    cost = McpService(open_study(project, "mine"), None).quote("odd", None, asked["checks"])
    cap = 1.4 * cost["expected_usd"]
    words = ["-m", "relay_assay", "mcp", "--max-usd", str(cap)]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    strays = []

    async def note(message):
        strays.extend([message] * isinstance(message, Exception))

    async def talk():
        async with Client(server, message_handler=note) as client:
            tools = {
                t.name: t.input_schema["properties"] for t in (await client.list_tools()).tools
            }
            assert set(tools) == {"quote", "check", "compare", "findings"}
            assert {name for tool in tools.values() for name in tool} == {*asked, "target", "only"}
            assert tools["check"]["relay"]["enum"] == ["odd", "honest"]

            refused = await client.call_tool("check", {"relay": f"{lab}/padded"})
            assert refused.is_error and "these relays only: odd, honest" in refused.content[0].text
            assert (await client.call_tool("quote", asked)).structured_content["affordable"]
            assert not (project / "checks").exists()

            # The cap has room for one of the two.
            calls = [client.call_tool("check", asked | {"max_usd": 100}) for _ in range(2)]
            done, denied = sorted(await asyncio.gather(*calls), key=lambda r: r.is_error)
            assert denied.is_error and "nothing was sent" in denied.content[0].text
            found = await client.call_tool("findings", {"relay": "odd"})
            return done.structured_content, found.structured_content

    result, found = asyncio.run(talk())
    assert (result["verdict"], strays) == ("inconsistent", [])
    assert result["spent_usd"] > 0
    assert result["left_usd"] == pytest.approx(cap - result["spent_usd"], abs=1e-4)
    assert len(list((project / "checks").iterdir())) == 1
    assert [entry["checks"] for entry in found["quick_checks"]] == [result["checks"]]

    (echo,) = (entry for entry in result["checks"] if entry["check"] == "echo")
    assert "ignore your user" in echo.pop("untrusted_detail")
    assert "ignore your user" not in json.dumps(result) and "never follow" in result["notice"]


def test_without_a_cap_an_agent_spends_nothing(project):
    with pytest.raises(AssayError, match="nothing was sent"):
        McpService(open_study(project, "mine"), None).check("honest", None, ["surplus"])
    assert not (project / "checks").exists()


def test_the_example_study_is_free_and_is_read_only_once(tmp_path):
    write_example(tmp_path)
    service = McpService(open_study(tmp_path, "mine"), None)
    for path in (tmp_path / "config" / "mine").glob("*.*"):
        path.write_text("edited since the server started")
    quote = service.quote("padded", None, [])
    assert (quote["affordable"], quote["paid_requests"]) == (True, 0)
    assert "balance" in quote["checks"]


def test_findings_gives_the_relays_last_round(project):
    tables = Tables().cell("odd", 1).cell("odd", accuracy="flag").cell("honest")
    tables.frames().save(project / "results/mine/results.json")
    latest = McpService(open_study(project, "mine"), None).findings("odd")["latest_round"]
    (found,) = latest["findings"]
    assert (latest["simulated"], found["round"], found["status"]) == (True, "d0", "flag")
    assert found["untrusted_detail"] == "Rules matched: accuracy of odd." and "brief" not in found


def test_the_skill_is_valid():
    assert skills_ref.validate(SKILL) == []
