"""Reading providers from users' files. Nothing here sends a request."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from helpers.keys import KEYS, OWN, write_table
from quick.parsing import comparison_for
from relay_assay import wire
from relay_assay.collect.keys import further_headers, read_keys
from relay_assay.errors import AssayError
from relay_assay.quick import workspace
from relay_assay.quick.aliases import ids_for
from relay_assay.wire.types import Request

PRICES = ("--input-price", "10", "--output-price", "50")


def cc_switch(path, *providers):
    """Each provider is (name, app_type, settings), and perhaps its meta."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("CREATE TABLE providers (name, app_type, settings_config, meta)")
        for name, app, settings, *meta in providers:
            cells = name, app, json.dumps(settings), json.dumps(meta[0] if meta else {})
            database.execute("INSERT INTO providers VALUES (?, ?, ?, ?)", cells)
    return path


def claude(url, key, **env):
    return {"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": key, **env}}


def codex(url, key, model="big"):
    config = f'model = "{model}"\nmodel_provider = "own"\n[model_providers.own]\nbase_url = "{url}"'
    config += '\n[model_providers.spare]\nbase_url = "https://spare.example"'
    return {"auth": {"OPENAI_API_KEY": key}, "config": config}


@pytest.fixture
def read():
    """The plan that `assay compare` would buy."""

    def plan(*words, model="big", prices=PRICES):
        return comparison_for(*words, "--model", model, *prices)

    return plan


def asked(plan):
    return {
        r.relay: (r.base_url, r.protocol, r.model, r.key_header, read_keys([r.endpoint])[r.key_env])
        for r in plan.combined().relays
    }


def test_cc_switch_gives_each_its_own_key_id_and_protocol(read, tmp_path):
    path = cc_switch(
        tmp_path / "cc #1?.db",
        ("Claude Official", "claude", {"env": {}}),
        ("甲", "claude", claude("https://a.example/", "k1", ANTHROPIC_MODEL="x/big[1m]")),
        ("甲 again", "claude", claude("https://a.example", "k1", ANTHROPIC_MODEL="x/big")),
        ("official", "claude", claude("https://b.example", "", ANTHROPIC_API_KEY="k2")),
        ("甲", "codex", codex("https://c.example/v1", "k3", "big-cc"), {"costMultiplier": "0.5"}),
        ("#d", "claude", claude("https://d.example", "k4"), {"apiFormat": "openai_chat"}),
        ("keyless", "claude", claude("https://e.example", "")),
        ("plain", "claude", claude("http://f.example", "k5")),
        ("keyed url", "claude", claude("https://g.example/?key=sk-hidden", "k6")),
        ("broken", "codex", {"config": "key = sk-hidden"}),
    )
    before = path.read_bytes()
    plan = read(path)
    assert asked(plan) == {
        "甲": ("https://a.example", "messages", "x/big", "authorization", "k1"),
        "official (2)": ("https://b.example", "messages", "big", None, "k2"),
        "甲 (2)": ("https://c.example/v1", "responses", "big-cc", None, "k3"),
        "d": ("https://d.example", "chat", "big", "authorization", "k4"),
    }
    assert [relay.input_price for relay in plan.combined().relays] == [10, 10, 5, 10]
    assert list(plan.skipped) == ["keyless", "plain", "keyed url", "broken"]
    assert "sk-hidden" not in repr(plan) and plan.combined().basis == "peers"
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_database_that_is_in_use_is_read_as_it_stands(read, tmp_path):
    path = cc_switch(tmp_path / "cc.db", ("old", "claude", claude("https://a.example", "k1")))
    with closing(sqlite3.connect(path)) as running:
        running.execute("UPDATE providers SET name = 'new'")
        running.commit()
        assert list(asked(read(path))) == ["new"]


def test_claude_codes_settings(read):
    more = {"ANTHROPIC_DEFAULT_OPUS_MODEL": "vip-1", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: t 1"}
    Path("settings.json").write_text(json.dumps(claude("https://a.example", "k1", **more)))
    plan = read("settings.json", model="claude-opus-5")
    endpoint = plan.combined().relay.endpoint
    assert asked(plan)["a.example"][2:] == ("vip-1", "authorization", "k1")
    assert further_headers(endpoint, read_keys([endpoint])) == {"x-team": "t 1"}
    assert plan.combined().basis == "nothing"


def test_codex_sends_no_key_whose_owner_is_in_doubt(read, monkeypatch):
    entries = {
        "a": 'env_key = "A_KEY"\nwire_api = "chat"',
        "b": "",
        "c": "",
        "d": 'env_key = "D_KEY"',
    }
    entries |= dict.fromkeys("ef", 'env_key = "RELAY_KEY"')
    tables = (
        f'[model_providers.{n}]\nbase_url = "https://{n}.example"\n{e}\n'
        for n, e in entries.items()
    )
    Path("config.toml").write_text('model_provider = "b"\n' + "".join(tables))
    Path("auth.json").write_text('{"OPENAI_API_KEY": "k2"}')
    monkeypatch.setenv("A_KEY", "k1")
    assert asked(read("config.toml")) == {"a": ("https://a.example", "chat", "big", None, "k1")}
    plan = read("config.toml", "auth.json")
    assert asked(plan)["b"][4] == "k2" and list(plan.skipped) == list("cdef")
    assert "set D_KEY" in str(plan.skipped["d"])


def test_both_kinds_of_table(read):
    Path("short.csv").write_text(
        "name,url,key,model\na,https://a.example,sk-1,fast-1\nb,https://b.example,RELAY_KEY,big\n"
        "b,https://b.example,sk-2,small\nc,https://c.example,$UNSET,\n"
    )
    plan = read("short.csv")
    assert [found[2::2] for found in asked(plan).values()] == [
        ("fast-1", "sk-1"),
        ("big", "relay-secret-123456"),
    ]
    assert list(plan.skipped) == ["c"]
    Path("relays.csv").write_text(
        "relay,target,base_url,protocol,model,key_env,input_price,output_price\n"
        "a,big,https://a.example,Gemini,b-1,RELAY_KEY,2,8\nb,small,https://b.example,chat,s,B,1,1\n"
    )
    request = read("relays.csv", prices=()).combined()
    assert [(r.model, r.protocol, r.output_price) for r in request.relays] == [("b-1", "gemini", 8)]
    assert not request.config.assumed_prices and "stand in" in request.config.title


def test_a_providers_key_under_the_vendors_variable_is_no_official_key(read, monkeypatch):
    Path("t.csv").write_text("name,url,key\na,https://a.example,sk-1\nb,https://b.example,sk-2\n")
    for key, basis in [("sk-2", "peers"), ("sk-3", "official")]:
        monkeypatch.setenv("ANTHROPIC_API_KEY", key)
        plan = read("t.csv", model="claude-opus-5")
        assert plan.combined().basis == basis
        assert ("api.anthropic.com" in [host for _, host, _ in plan.hosts()]) == (key == "sk-3")
    with pytest.raises(AssayError, match="share the key in RELAY_KEY"):
        read("t.csv", "--header", "x-team=RELAY_KEY")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"env": sk-hidden-123456}'),
        ("a.json", '["sk-hidden-123456"]'),
        ("a.toml", "key = sk-hidden-123456"),
        ("a.csv", "a,https://a.example,sk-key-hidden-123456\nb,https://b.example,sk-2"),
        ("a.db", "SQLite format 3\0sk-hidden-123456"),
    ],
)
def test_a_bad_file_is_named_and_not_quoted(read, name, content):
    Path(name).write_text(content)
    with pytest.raises(AssayError, match=name) as caught:
        read(name)
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        ({"usual": "openai/gpt-5-2025-08-07"}, ["openai/gpt-5-2025-08-07"]),
        ({"usual": "gpt-5-mini"}, ["gpt-5"]),
        ({"usual": "gpt-5.4"}, ["gpt-5"]),
        ({"usual": "vip-1"}, ["gpt-5", "vip-1"]),
        ({"stated": "vip-1"}, ["vip-1"]),
        ({"stated": "gpt-4o"}, ["gpt-5"]),
    ],
)
def test_an_alias_is_honoured_and_another_model_is_not_taken_for_one(given, ids):
    assert ids_for("gpt-5", **given) == ids


GOOD = {"name": "good", "url": "https://good.example", "key": "sk-1", "model": "big"}


def shown(plan):
    return f"{plan!r} {list(plan.hosts())} {plan.combined().files()}".lower()


OTHER_SOURCES = [
    'env_key = "UNSET_KEY"',
    'env_key = "UNSET_KEY"\nrequires_openai_auth = true',
    'auth.command = "fetch-key"',
    'aws.profile = "work"',
    'http_headers.Authorization = "Bearer k"',
    f'http_headers.X-Pass = "{KEYS[1]}"',
    'env_http_headers.X-Api-Key = "UNSET_KEY"',
]


def config(more="", id="r", chosen='model_provider = "{id}"'):
    return f'{chosen.format(id=id)}\n[model_providers.{id}]\nbase_url = "https://r.example"\n{more}'


@pytest.mark.parametrize(
    ("text", "login", "name"),
    [
        *((config(source), {}, "config.toml") for source in OTHER_SOURCES),
        (config('env_key = "OPENAI_API_KEY"'), {}, "config.toml"),
        (config("requires_openai_auth = false"), {}, "config.toml"),
        (config(id="openai"), {}, "config.toml"),
        (config(), {"tokens": {"access_token": "t"}}, "config.toml"),
        (config(), {}, "spare.toml"),
    ],
)
def test_codexs_login_is_not_sent_to_a_provider_that_it_may_not_be_for(read, text, login, name):
    Path(name).write_text(text)
    Path("auth.json").write_text(json.dumps({"OPENAI_API_KEY": OWN} | login))
    plan = read(write_table([GOOD]), name, "auth.json")
    assert list(asked(plan)) == ["good"] and len(plan.skipped) == 1


@pytest.mark.parametrize(
    ("text", "key"),
    [
        *((config(source), None) for source in OTHER_SOURCES),
        (config(chosen=""), None),
        (
            config(
                chosen='model_provider = "r"\nprofile = "p"\nprofiles.p.model_provider = "openai"'
            ),
            None,
        ),
        (config('experimental_bearer_token = "k1"'), "k1"),
        (config('env_key = "RELAY_KEY"'), "relay-secret-123456"),
        (config('env_key = "OPENAI_API_KEY"'), OWN),
        (config("model_auto_compact_token_limit = 9000"), OWN),
        (config('requires_openai_auth = true\nhttp_headers.X-Team = "a"'), OWN),
    ],
)
def test_cc_switchs_login_goes_only_to_the_provider_that_it_is_for(read, text, key):
    entry = ("r", "codex", {"auth": {"OPENAI_API_KEY": OWN}, "config": text})
    path = cc_switch(Path("cc.db"), entry, ("good", "claude", claude(GOOD["url"], "k0")))
    assert asked(read(path)).get("r", [None])[-1] == key


@pytest.mark.parametrize(
    "column", ["name", "url", "model", "target", "key_env", "headers", "batch"]
)
def test_a_key_that_is_swapped_with_another_cell_is_neither_kept_nor_quoted(read, column):
    for key in KEYS:
        row = {"name": "a", "url": "https://a.example", "model": "big", "target": "big"}
        row |= {"key": row.get(column, ""), column: key}
        plan = read(write_table([GOOD, row]))
        (reason,) = map(str, plan.skipped.values())
        assert list(asked(plan)) == ["good"] and key.lower() not in shown(plan)
        assert f"t.csv, row 3, `{column}` seems to hold a key" in reason


@pytest.mark.parametrize(
    "row",
    [
        {"url": "https://a.example", "key": "big", "model": "opensesame"},
        {"url": "opensesame", "key": "https://a.example", "model": "big"},
        {"url": "https://a.example", "key": "opensesame1234", "model": "opensesame1234"},
    ],
)
def test_a_key_of_no_known_shape_is_told_by_the_rest_of_its_row(read, row):
    plan = read(write_table([GOOD, row | {"name": "a"}]))
    assert "row 3" in str(plan.skipped["a"]) and "opensesame" not in shown(plan)


@pytest.mark.parametrize("key", KEYS)
def test_a_key_in_the_wrong_setting_is_neither_kept_nor_quoted(read, key):
    url = "https://a.example"
    Path("s.json").write_text(json.dumps(claude(url, "big", ANTHROPIC_MODEL=key)))
    Path("config.toml").write_text(config(f'name = "{key}"'))
    gemini = {"env": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": key}}
    entries = [(key, "claude", claude(url, "a")), (key, "claude", {}), ("g", "gemini", gemini)]
    plan = read(write_table([GOOD]), "s.json", "config.toml", cc_switch(Path("cc.db"), *entries))
    assert list(asked(plan)) == ["good"] and key.lower() not in shown(plan)
    assert all("seems to hold a key" in str(reason) for reason in plan.skipped.values())


def opus(url, key, id):
    return claude(url, key, ANTHROPIC_MODEL=id, ANTHROPIC_DEFAULT_OPUS_MODEL=id)


@pytest.fixture
def presets():
    return cc_switch(
        Path("cc.db"),
        ("Both", "claude", claude("https://a.example", "k1")),
        ("Router", "claude", opus("https://b.example", "k2", "anthropic/claude-opus-5")),
        ("Alias", "claude", opus("https://c.example", "k3", "vip-1")),
        ("Moon", "claude", opus("https://d.example", "k4", "kimi-for-coding")),
        ("Ark", "claude", opus("https://e.example", "k5", "ark-code-latest")),
        ("Zai", "claude", claude("https://f.example", "k6", ANTHROPIC_MODEL="zai-org/GLM-5.1")),
        ("Both", "codex", codex("https://a.example/v1", "k7", "gpt-5.6-sol")),
        ("GPT", "codex", codex("https://g.example/v1", "k8", "gpt-5.6-sol")),
    )


def test_a_provider_of_another_makers_model_is_left_out_with_the_reason(read, presets):
    plan = read(presets, model="claude-opus-5")
    assert list(asked(plan)) == ["Both", "Router", "Alias"] and not plan.skipped
    notes = " ".join(map(str, plan.combined().notes))
    assert "kimi-for-coding in place of claude-opus-5: Moon." in notes
    assert "ark-code-latest in place of claude-opus-5: Ark." in notes
    assert "gpt-5.6-sol, which is not by the maker of claude-opus-5: Both (2), GPT." in notes
    assert "Zai." in notes and "--only" in notes


def test_only_chooses_by_name_and_can_ask_one_with_another_default(read, presets):
    def chosen(*names):
        plan = read(presets, *(f"--only={name}" for name in names), model="claude-opus-5")
        return {name: found[2] for name, found in asked(plan).items()}

    assert chosen("alias", "Both") == {"Both": "claude-opus-5", "Alias": "vip-1"}
    assert chosen("GPT", "Both (2)") == dict.fromkeys(["Both (2)", "GPT"], "claude-opus-5")
    with pytest.raises(AssayError, match="give kimi-for-coding in place of"):
        chosen("Moon")
    with pytest.raises(AssayError, match="named 'Boht'; there are Both, Router"):
        chosen("Router", "Boht")


@pytest.mark.parametrize("key", ["k4", "k2"])
def test_the_key_of_a_provider_that_is_left_out_is_no_official_key(read, presets, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    plan = read(presets, "--only", "Both", "--only", "Alias", model="claude-opus-5")
    assert plan.combined().basis == "peers"


def test_codexs_own_provider_at_another_address_gets_the_login_only_while_in_use(read):
    Path("auth.json").write_text('{"OPENAI_API_KEY": "k1"}')
    own = 'model = "x/big"\nopenai_base_url = "https://a.example/v1"\n'
    Path("config.toml").write_text(own)
    with pytest.raises(AssayError, match=r"a\.example: .* Name Codex's auth\.json"):
        read("config.toml")
    found = asked(read("config.toml", "auth.json"))
    assert found == {"a.example": ("https://a.example/v1", "responses", "x/big", None, "k1")}
    entry = ("a.example", "codex", {"auth": {"OPENAI_API_KEY": "k1"}, "config": own})
    assert asked(read(cc_switch(Path("cc.db"), entry))) == found
    Path("config.toml").write_text(own + config())
    plan = read("config.toml", "auth.json")
    assert (list(asked(plan)), list(plan.skipped)) == (["r"], ["a.example"])


@pytest.mark.parametrize(
    ("path", "api_format", "called"),
    [
        ("/api/codex/", "", "/api/codex/responses"),
        ("/v2/coding", "openai_chat", "/v2/coding/chat/completions"),
        ("/codex/v1", "", "/codex/v1/responses"),
        ("/x/responses", "", "/x/responses"),
        ("", "", "/v1/responses"),
        ("/x", "anthropic", "/x/v1/messages"),
    ],
)
def test_no_version_is_added_to_a_codex_path(read, path, api_format, called):
    entry = ("a", "codex", codex(f"https://a.example{path}", "k1"), {"apiFormat": api_format})
    end = read(cc_switch(Path("cc.db"), entry)).combined().relay.endpoint
    sent = wire.encode(end.protocol, end.base_url, "big", Request(prompt="?", max_output_tokens=9))
    assert sent.url == f"https://a.example{called}"


@pytest.mark.parametrize("name", ["config.json", "config.json.migrated"])
def test_cc_switchs_older_config_gives_what_its_database_does(read, name):
    meta = {"apiFormat": "gemini_native"}
    a = {"name": "A", "settingsConfig": claude("https://a.example", "k1"), "meta": meta}
    b = {"name": "B", "settingsConfig": codex("https://b.example/v1", "k2")}
    apps = {"claude": {"providers": {"1": a}}, "codex": {"providers": {"2": b}}}
    Path(name).write_text(json.dumps({"version": 2} | apps))
    rows = ("A", "claude", a["settingsConfig"], meta), ("B", "codex", b["settingsConfig"])
    assert asked(read(name)) == asked(read(cc_switch(Path("cc.db"), *rows)))
    Path(name).write_text(json.dumps({"providers": {"1": a}, "current": "1"}))
    assert asked(read(name)) == {"A": ("https://a.example", "gemini", "big", None, "k1")}


def test_a_locked_database_is_called_locked(read, monkeypatch):
    monkeypatch.setattr("relay_assay.quick.providers.cc_switch.LOCK_WAIT_S", 0)
    path = cc_switch(Path("cc.db"), ("a", "claude", claude("https://a.example", "k1")))
    with closing(sqlite3.connect(path)) as running:
        running.executescript("PRAGMA journal_mode=DELETE; BEGIN EXCLUSIVE")
        with pytest.raises(AssayError, match="is locked by another program"):
            read(path)


def test_cc_switchs_local_proxy_is_not_checked(read):
    Path("s.json").write_text(json.dumps(claude("http://127.0.0.1:1", "PROXY_MANAGED")))
    Path("config.toml").write_text(config('experimental_bearer_token = "PROXY_MANAGED"'))
    for name in ("s.json", "config.toml"):
        with pytest.raises(AssayError, match=r"local proxy.*cc-switch\.db"):
            read(name)
    plan = read("s.json", write_table([GOOD]))
    assert list(asked(plan)) == ["good"] and "local proxy" in str(plan.combined().notes)


@pytest.mark.parametrize("words", ["s.json", "s.toml", "s.csv", "t.csv --reference r.json"])
def test_a_huge_file_is_refused_unread(read, words):
    write_table([GOOD])
    with Path(words.split()[-1]).open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(AssayError, match=r"is over \d+ MB"):
        read(*words.split())


def test_two_runs_in_one_second_get_a_folder_each(read, monkeypatch):
    monkeypatch.setattr(workspace, "timestamp", lambda: "now")
    request = read(write_table([GOOD])).combined()
    folders = [workspace.new_workspace(Path(), request).name for _ in range(2)]
    assert folders == ["check-now-good", "check-now-good-2"]
