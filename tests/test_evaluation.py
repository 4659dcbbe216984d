"""`lemmalog eval`, on made-up files of each format and, if it is at hand, on LoCoMo."""

import json
import os
import re
from pathlib import Path

import pytest
from endpoint import Endpoint, completion

from lemmalog import DataError
from lemmalog.evaluation import datasets, retrieval, synthetic

LOCOMO = {
    "sample_id": "talk",
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"speaker": "Ann", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a red kayak"}],
        "session_2_date_time": "9:00 am on 1 June, 2023",
        "session_2": [{"speaker": "Bo", "dia_id": "D2:1", "text": "Lovely weather. " * 40}],
    },
    "qa": [
        {"question": "What colour is the kayak?", "answer": "bright red", "evidence": ["D1:1; D2:01"], "category": 1},
        {"question": "Who?", "adversarial_answer": "Cy", "evidence": ["D1:1"], "category": 5},
    ],
}
LONGMEMEVAL = {
    "question_id": "q1",
    "question_type": "single-session-user",
    "question": "What colour is my kayak?",
    "answer": "red",
    "question_date": "2023/05/30 (Tue) 23:40",
    "haystack_dates": ["2023/05/20 (Sat) 02:21"],
    "haystack_sessions": [
        [{"role": "user", "content": "My kayak is red.", "has_answer": True}, {"role": "assistant", "content": "Nice."}]
    ],
}


@pytest.mark.parametrize("seed", range(10))
def test_the_synthetic_scenario_is_all_right(seed):
    outcome = synthetic.run(seed)
    assert (outcome.accuracy(), outcome.reachability.asked, outcome.supersessions > 100) == (1, 40, True)
    assert outcome.context_tokens <= 400 < outcome.transcript_tokens


def test_the_commands_report_each_method(cli, tmp_path):
    assert "30/30" in cli("eval", "synthetic")
    (path := tmp_path / "data.json").write_text(json.dumps([LOCOMO]), "utf-8-sig")
    with Endpoint() as reader:
        reader.replies = [completion("The red.")]
        output = cli("eval", "locomo", path, "--budget", "40", "--json", "--reader", reader.url, "--model", "m")
    results = [
        (each["method"], each["recall"], round(each["f1"], 2)) for each in json.loads(output.splitlines()[0])[:3]
    ]
    assert results == [("Lemmalog", 0.5, 0.67), ("Plain BM25", 0.5, 0.67), ("Full context", 1, 0.67)]
    assert "1 questions have no answer" in output
    assert "has no field 'haystack_dates'" in cli("eval", "longmemeval", path, status=1)
    path.write_text(json.dumps([LONGMEMEVAL, LONGMEMEVAL | {"question_id": "q1_abs"}]))
    table = cli("eval", "longmemeval", path).splitlines()
    assert (table[0].split()[-1], table[1].split()[:5]) == ("milliseconds", ["Lemmalog", "500", "all", "1", "1.000"])
    path.write_text("[{")
    assert "cannot read" in cli("eval", "locomo", path, status=1)


def test_evidence_recall_on_locomo():
    path = Path(os.environ.get("LEMMALOG_CASES", "-"), "locomo/locomo5.json")
    if not path.exists():
        pytest.skip("LEMMALOG_CASES has no LoCoMo file")
    small, large, plain_small, plain_large, *_ = retrieval.evaluate(
        datasets.read(path, "locomo"), (500, 2000), None, None
    )
    assert (small.recall >= 0.78 > plain_small.recall, large.recall >= 0.89 > plain_large.recall) == (True, True)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("locomo", '"category": 1', '"category": Infinity', "has Infinity as 'qa[0].category'"),
        ("locomo", '"Look!"', "null", "has null as 'session_1[0].text': it should be a valid string"),
        ("locomo", '"Bo"', "null", "has null as 'session_2[0].speaker'"),
        ("locomo", '"D2:1"', '"two"', "has \"two\" as 'session_2[0].dia_id'"),
        ("locomo", '"Who?"', "null", "has null as 'qa[1].question'"),
        ("locomo", '"1:56 pm on 8 May, 2023"', "null", "'session_1_date_time': it should be a time such as"),
        ("locomo", '"session_1": [', '"session_1": [null, ', "has null as 'session_1[0]': it should be an object"),
        ("longmemeval", '"Nice."', "null", "has null as 'haystack_sessions[0][1].content'"),
        ("longmemeval", '"single-session-user"', "null", "has null as 'question_type'"),
        ("longmemeval", '"2023/05/20 (Sat) 02:21"', "", "differ in length"),
    ],
)
def test_a_malformed_field_is_named(tmp_path, kind, old, new, message):
    good = json.dumps(LOCOMO if kind == "locomo" else LONGMEMEVAL)
    (path := tmp_path / "data.json").write_text(f"[{good}, {good.replace(old, new)}]")
    with pytest.raises(DataError, match=f"sample 2 of .*{re.escape(message)}"):
        datasets.read(path, kind)
