import pandas as pd

from buyer.made_up import Tables
from relay_assay.analyse.standing import COUNTS, stand


def test_the_answers_to_the_cited_request_are_counted_on_both_sides(tmp_path):
    tables = Tables().cell("a", accuracy="flag")
    tables.add("accuracy", "a", hits=97, n=125, official_hits=123, official_n=124, q=0.01)
    cited = {"round": "d0", "relay": "a", "target": "m", "role": "relay", "protocol": "chat"}
    cited |= {"request_id": "other", "request_hash": "h", "outcome": "answer", "text": "Kraken"}
    official = cited | {"relay": "official", "role": "official", "text": "Griffin"}
    rows = [cited | {"request_id": tables.findings[0]["evidence"][0]}, cited]
    rows += [cited | {"text": "griffin."}, *[official] * 4]
    # None of these is an answer of either side to that request.
    rows += [
        cited | {name: "x"} for name in ("round", "relay", "target", "request_hash", "outcome")
    ]
    rows += [official | {"protocol": "messages"}, official | {"role": "control"}]
    pd.DataFrame(rows).to_parquet(tmp_path / "responses.parquet")

    found = stand(tables.frames(), responses={"d0": tmp_path / "responses.parquet"}).rows(COUNTS)
    assert {
        row.what[0].values.get("answer"): (row.k, row.n, row.official_k, row.official_n)
        for row in found
    } == {
        None: (28, 125, 1, 124),
        "Kraken": (2, 3, 0, 4),
        "Griffin": (1, 3, 4, 4),
    }
