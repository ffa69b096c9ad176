import pytest

from relay_assay.collect import journal
from relay_assay.lab.config import LabConfig
from relay_assay.lab.server import serve
from relay_assay.video import worker

RELAYS = {
    "honest": {},
    "dear": {"faults": ["default_tier_billing"]},
    "mute": {"faults": ["empty_submission"]},
    "slow": {"polls": 6},
    "late": {},
    "failing": {"faults": ["failing_tier"]},
    "cut": {},
    "judged": {},
    "links": {"polls": 0},
    "open": {"traits": ["open_list", "broken_downloads"]},
    **{f"killed{n}": {"polls": 0, "traits": ["broken_downloads"]} for n in range(40)},
}


@pytest.fixture(scope="package")
def lab():
    """Reached by its plain address, so its clips count as paid for and it outlives a run."""
    relays = {name: {"video": shop, "balance": "sub2api"} for name, shop in RELAYS.items()}
    config = LabConfig.model_validate({"relays": relays})
    with serve(config, seed=1, round="r1", answers={}, options={}) as url:
        yield url


@pytest.fixture(autouse=True)
def brisk(monkeypatch, tmp_path):
    monkeypatch.setattr(worker, "FIRST_POLL_S", 0.001)
    monkeypatch.setattr(journal, "RESERVE_BYTES", 1000)
    monkeypatch.setenv("RELAY_KEY", "relay-secret-123456")
    monkeypatch.setenv("OFFICIAL_KEY", "official-secret-123456")
    monkeypatch.chdir(tmp_path)
