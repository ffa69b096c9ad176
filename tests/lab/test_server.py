import csv
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.market import market, relays
from relay_assay.errors import AssayError
from relay_assay.lab.config import LabConfig, load
from relay_assay.lab.server import serve

SHIPPED = Path(__file__).parents[2] / "config" / "lab"
MIXED = relays(
    R=[{"kind": "substitution", "by": "small", "share": 0.5}, {"kind": "failures", "share": 0.2}]
)


def replies(lab, positions, arm="relay", workers=1):
    def send(position):
        headers = {"x-lab-turn": f"{position}.0", "x-lab-arm": arm}
        return position, lab.chat("R", headers=headers, stream=position % 2 == 0).content

    with ThreadPoolExecutor(workers) as pool:
        return dict(pool.map(send, positions))


def test_replies_depend_on_the_seed_and_not_on_the_order():
    with market(MIXED) as lab:
        first = replies(lab, range(30))
        assert len(set(first.values())) > 20
        assert replies(lab, range(30), arm="control") != first
    with market(MIXED) as lab:
        assert replies(lab, reversed(range(30)), workers=4) == first
    with market(MIXED, seed=2) as lab:
        assert replies(lab, range(30)) != first


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def test_the_server_ends_with_its_context_and_names_a_busy_port():
    arguments = {"seed": 1, "round": "r1", "answers": {}, "options": {}}
    with serve(LabConfig(), **arguments) as url:
        port = int(url.rpartition(":")[2])
        with (
            pytest.raises(AssayError, match=f"port {port}"),
            serve(LabConfig(), **arguments, port=port),
        ):
            pass
        assert listening(url)
    assert not listening(url)


def test_the_server_ends_when_its_parent_is_killed():
    script = (
        "from relay_assay.lab import config, server\n"
        "with server.serve(config.LabConfig(), seed=1, round='r', answers={}, options={}) as url:\n"
        "    print(url, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as parent:
        url = parent.stdout.readline()
        assert listening(url)
        parent.kill()
    deadline = time.monotonic() + 20
    while listening(url) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not listening(url)


@pytest.mark.parametrize(
    ("relay", "message"),
    [
        ("{fualts: []}", "relays.R.fualts: unknown key"),
        ("{faults: [{kind: nope}]}", "one of: substitution"),
        ("{faults: [{kind: refusals, share: 2}]}", "faults.0.share"),
        ("{faults: [{kind: advert, shar: 1}]}", "faults.0.shar: unknown key"),
        ("{faults: [{kind: substitution, by: ghost}]}", "uses ghost"),
        ("{faults: [{kind: advert, models: [ghost]}]}", "does not sell"),
        ("{upstream: 'http://127.0.0.1:1'}", "must list its prices"),
        ("{upstream: 'http://127.0.0.1:1', faults: [{kind: advert}]}", "advert cannot be planted"),
        ("{", "not valid YAML"),
    ],
)
def test_config_mistakes_get_one_line(tmp_path, relay, message):
    path = tmp_path / "lab.yaml"
    path.write_text(f"models: {{m: {{skill: 1}}}}\nrelays:\n  R: {relay}\n")
    with pytest.raises(AssayError, match=message) as raised:
        load(path)
    assert "\n" not in str(raised.value)


def test_only_a_relay_with_an_upstream_is_real():
    real = {"upstream": "http://127.0.0.1:1", "prices": {"m": {"input": 1, "output": 1}}}
    config = LabConfig.model_validate({"relays": {"real": real, "made": {}}})
    assert [config.is_simulated(name) for name in ("official", "made", "real")] == [
        True,
        True,
        False,
    ]
    with pytest.raises(AssayError, match="no endpoint 'other'"):
        config.is_simulated("other")


def test_the_shipped_table_lists_what_the_shipped_lab_charges():
    config = load(SHIPPED / "lab.yaml")
    rows = list(csv.DictReader((SHIPPED / "relays.csv").read_text().splitlines()))
    assert len(rows) == sum(len(relay.prices) for relay in config.relays.values()) == 40
    for row in rows:
        relay = config.relays[row["relay"]]
        assert (row["base_url"], row["balance"]) == (f"lab://{row['relay']}", relay.balance or "")
        prices = relay.prices[row["model"]]
        for name, price in prices.model_dump().items():
            assert float(row[f"{name}_price"]) == (prices.input if price is None else price)
