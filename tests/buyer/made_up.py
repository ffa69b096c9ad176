"""Result tables written by rule, so that each test knows the right answer."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from relay_assay import checks
from relay_assay.analyse import flow, standing
from relay_assay.analyse.arms import ARMS
from relay_assay.analyse.results import declared
from relay_assay.collect.responses import write_responses
from relay_assay.judging import tables
from relay_assay.messages import say
from relay_assay.present.market import Market
from relay_assay.study.config import StudyConfig
from relay_assay.study.study import Study

NEWEST = datetime(2026, 12, 1, tzinfo=UTC)


class Tables:
    def __init__(self):
        self.findings, self.tables = [], defaultdict(list)

    def add(self, table, relay, ago=0, target="m", **row):
        cell = {"round": f"d{ago}", "relay": relay}
        self.tables[table].append(cell | ({} if table == "balance" else {"target": target}) | row)
        return self

    def cell(self, relay, ago=0, target="m", prices=(10, 50), delivered=100, requests=100, **found):
        """One relay and target, `ago` days before the newest round. Accuracy passes by default."""
        self.add(
            *("arms", relay, ago, target),
            role="relay",
            protocol="chat",
            simulated=True,
            started=(NEWEST - timedelta(days=ago)).isoformat(),
            requests=requests,
            delivered=delivered,
            usage_usd=1.0,
            input_price=prices[0],
            output_price=prices[1],
            official_input_price=10,
            official_output_price=50,
        )
        for check, status in ({"accuracy": "pass"} | found).items():
            self.findings.append(
                {
                    "round": f"d{ago}",
                    "relay": relay,
                    "target": "" if check == "balance" else target,
                    "check": check,
                    "concern": checks.get(check).concern,
                    "status": status,
                    "effect": 0.3,
                    "n": delivered,
                    "detail": [say("Rules matched: {rules}.", rules=f"{check} of {relay}")],
                    "evidence": [f"q{len(self.findings):015}"],
                }
            )
        return self

    def frames(self):
        rows = self.tables | {"findings": self.findings}
        return tables.Tables({t: t.frame(rows[t.name]) for t in declared() if t.name in rows})

    def market(self, notes=()):
        return Market(standing.stand(self.frames(), notes))

    def standings(self, notes=()):
        market, found = self.market(notes), {}
        for row in market.ranked:
            week, month = market.rows(standing.SERVICE, row.relay)
            found[row.relay] = SimpleNamespace(**vars(row), week=week, month=month)
        return found

    def study(self, root, title="Suppliers"):
        """A study whose rounds have been judged."""
        frames = self.frames()
        rounds = tables.distinct(frames[ARMS]["round"])
        config = StudyConfig(
            title=title, models={"m": {"model": "m"}}, targets={"m": {}}, rounds=rounds
        )
        study = Study("mine", root, config, [])
        study.config_dir.mkdir(parents=True)
        for name in rounds:
            own = {table: tables.where(frame, round=name) for table, frame in frames.items()}
            tables.Tables(own).save(flow.path(study, flow.JUDGED, name))
            write_responses(flow.path(study, flow.RESPONSES, name), [])
        return study
