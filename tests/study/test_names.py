"""A relay's name matches across the user's files, however its accents were typed."""

from relay_assay.study.notes import read_notes
from relay_assay.study.relays import read_relays
from relay_assay.study.typed_balances import read_typed_balances

COMPOSED, DECOMPOSED = "Caf\u00e9", "Cafe\u0301"


def test_both_spellings_of_an_accent_name_one_relay(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(
        "relay,target,base_url,protocol,model,key_env,input_price,output_price\n"
        f"{COMPOSED},a,https://cafe.test,chat,m,KEY,1,5\n"
        f"{DECOMPOSED},b,https://cafe.test,chat,m,KEY,1,5\n"
    )
    assert [row.relay for row in read_relays(path, ["a", "b"])] == [COMPOSED] * 2
    path.write_text(f"relay,date,topic,note\n{DECOMPOSED},2026-12-01,entity,A company\n")
    assert [note.relay for note in read_notes(path, [COMPOSED])] == [COMPOSED]
    path.write_text(f"round,relay,before,after\nr1,{DECOMPOSED},5,4\n")
    assert list(read_typed_balances(path)) == [("r1", COMPOSED)]
