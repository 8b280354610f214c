"""Traces as questions, and what benchmarks' rows bring besides their questions."""

import base64
import hashlib
import itertools
import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from agentweb import UserError
from agentweb.files.judgements import read_judged_queries
from agentweb.tasks.custom import Custom
from tests.support import shared_data, write_jsonl

EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
ASKED = [{"role": "system", "content": "Be brief."}, *EARLIER, {"role": "user", "content": "The lamp?"}]
REPLY = {"role": "assistant", "content": "40 euros"}
AS_LANGCHAIN = [
    {"type": {"user": "human", "assistant": "ai"}.get(one["role"], "system"), "content": one["content"]}
    for one in [*ASKED, REPLY]
]
SERIALISED = [
    {"lc": 1, "id": ["langchain", f"{one['type']}Message"], "kwargs": {"content": one["content"]}}
    for one in AS_LANGCHAIN
]
SPREAD = {f"llm.input_messages.{n}.message.{key}": one[key] for n, one in enumerate(ASKED) for key in one}
SPREAD |= {f"llm.output_messages.0.message.{key}": value for key, value in REPLY.items()}
IN_PARTS = [{"role": one["role"], "parts": [{"type": "text", "content": one["content"]}]} for one in [*ASKED, REPLY]]
GEN_AI = {"gen_ai.input.messages": json.dumps(IN_PARTS[:-1]), "gen_ai.output.messages": json.dumps(IN_PARTS[-1:])}
OTLP_SPAN = {"traceId": "t", "attributes": [{"key": key, "value": {"stringValue": one}} for key, one in GEN_AI.items()]}
EXPORTS = {
    "LangSmith, a graph": [
        {
            "id": "t",
            "run_type": "chain",
            "inputs": {"messages": AS_LANGCHAIN[:-1]},
            "outputs": {"messages": AS_LANGCHAIN},
        }
    ],
    "LangSmith, a run and its children": [
        {
            "id": "c",
            "trace_id": "t",
            "parent_run_id": "t",
            "run_type": "llm",
            "inputs": {"messages": [SERIALISED[:-1]]},
        },
        {"id": "d", "trace_id": "t", "parent_run_id": "t", "run_type": "tool", "inputs": {"input": "lamp"}},
        {
            "id": "t",
            "trace_id": "t",
            "run_type": "chain",
            "inputs": {"question": "The lamp?", "k": 3},
            "outputs": {"output": "40 euros"},
        },
    ],
    "Langfuse, traces": [
        {"id": "t", "timestamp": "2026", "sessionId": "s", "input": json.dumps(ASKED), "output": json.dumps(REPLY)}
    ],
    "Langfuse, observations": [
        {"id": "o", "traceId": "t", "type": "GENERATION", "startTime": "2026", "input": ASKED, "output": REPLY}
    ],
    "MLflow": [
        {
            "info": {"trace_id": "t"},
            "data": {
                "spans": [
                    {
                        "attributes": {
                            "mlflow.spanInputs": json.dumps({"messages": ASKED}),
                            "mlflow.spanOutputs": json.dumps({"choices": [{"message": REPLY}]}),
                        }
                    }
                ]
            },
        }
    ],
    "OTLP": [{"resourceSpans": [{"scopeSpans": [{"spans": [OTLP_SPAN]}]}]}],
    "the SDK's spans": [
        {"context": {"trace_id": "t"}, "parent_id": "r", "attributes": SPREAD},
        {"context": {"trace_id": "t"}, "attributes": {"http.method": "POST"}},
    ],
    "Jaeger": [
        {
            "traceID": "t",
            "spans": [
                {
                    "traceID": "t",
                    "operationName": "chat",
                    "tags": [{"key": key, "value": one} for key, one in GEN_AI.items()],
                }
            ],
        }
    ],
}


def examples(path, **settings):
    return Custom(path=path, **settings).load(None).examples


@pytest.mark.parametrize("tool", EXPORTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_trace_gives_the_users_message_with_its_history_and_its_reply_is_no_gold(tool, indent):
    Path("export.json").write_text("\n".join(json.dumps(record, indent=indent) for record in EXPORTS[tool]))
    [example] = examples("export.json")
    assert (example.sample.id, example.sample.input) == ("t", {"question": "The lamp?", "history": EARLIER})
    assert (example.gold, example.columns["recorded_reply"]) == ({}, "40 euros")
    assert examples("export.json", columns={"answer": "recorded_reply"})[0].gold == {"answers": ["40 euros"]}


def test_a_folder_or_a_table_of_traces_is_read_and_what_gives_no_question_is_named():
    Path("traces").mkdir()
    pd.DataFrame(EXPORTS["Langfuse, traces"]).to_csv("traces/langfuse.csv", index=False)
    write_jsonl("traces/silent.jsonl", [{"context": {"trace_id": "u"}, "attributes": {"gen_ai.request.model": "m"}}])
    Path("traces/notes.txt").write_text("Exported on Monday.")
    dataset = Custom(path="traces").load(None)
    assert [example.sample.input["question"] for example in dataset.examples] == ["The lamp?"]
    assert "silent.jsonl" in str(dataset.notes) and "notes.txt" in str(dataset.notes)
    assert examples("traces/langfuse.csv") == dataset.examples
    with pytest.raises(UserError, match="no message of a user's"):
        examples("traces/silent.jsonl")


def test_real_exports_of_langfuse_and_opentelemetry_each_give_a_question():
    with tarfile.open(shared_data("traces/traces.tar.xz")) as archive:
        archive.extractall(filter="data")
    paths = [*Path().glob("langfuse/*.trace.json"), *Path().glob("any_agent/*"), *Path().glob("agentevals/[hkt]*")]
    questions = {path.name: examples(path)[0].sample.input["question"] for path in paths}
    assert len(questions) == 26 and not any(
        question.startswith(("{", "[", "system")) for question in questions.values()
    )
    assert questions["agno-2025-06-11.trace.json"] == "What is currently trending on Twitter?"
    assert questions["helm.json"] == "list all Helm releases"


@pytest.mark.parametrize(
    "cell",
    [{"messages": ASKED[-1:]}, json.dumps({"messages": AS_LANGCHAIN[-2:-1]}), [ASKED[-1:]], [["user", "The lamp?"]]],
)
def test_messages_are_never_sent_as_json(cell):
    write_jsonl("rows.jsonl", [{"input": cell, "output": REPLY}])
    assert examples("rows.jsonl")[0].sample.input == {"question": "The lamp?"}
    assert examples("rows.jsonl", columns={"answer": "output"})[0].gold == {"answers": ["40 euros"]}
    write_jsonl("rows.jsonl", [{"input": json.dumps(ASKED)[:-9]}])
    with pytest.raises(UserError, match="cut off"):
        examples("rows.jsonl")


def test_bfcl_is_refused_by_name():
    write_jsonl("rows.jsonl", [{"question": [ASKED[-1:]], "function": [{"name": "price", "parameters": {}}]}])
    with pytest.raises(UserError, match="BFCL"):
        examples("rows.jsonl")


def test_encrypted_questions_are_decrypted_or_refused():
    def cipher(text):
        key = itertools.cycle(hashlib.sha256(b"canary 1").digest())
        return base64.b64encode(bytes(byte ^ next(key) for byte in text.encode())).decode()

    rows = [{"problem": cipher(f"Which town has ferry number {n}?"), "answer": cipher("Harwick")} for n in (1, 2)]
    write_jsonl("rows.jsonl", [row | {"canary": "canary 1"} for row in rows])
    first = examples("rows.jsonl")[0]
    assert (first.sample.input["question"], first.gold["answers"]) == ("Which town has ferry number 1?", ["Harwick"])
    for more in ({}, {"canary": "another"}):
        write_jsonl("rows.jsonl", [row | more for row in rows])
        with pytest.raises(UserError, match="encrypted"):
            examples("rows.jsonl")


def test_an_attached_file_is_sent_and_one_that_cannot_be_is_refused():
    def question(name, column="attachment"):
        write_jsonl("set/rows.jsonl", [{"question": "How many?", column: name}])
        return examples("set/rows.jsonl")[0].sample.input["question"]

    Path("set").mkdir()
    pd.DataFrame({"item": ["lamps"], "left": [37]}).to_excel("set/stock.xlsx", index=False)
    for name in ("set/stock.csv", "set/photo.png", "private.txt"):
        Path(name).write_text("lamps,37")
    assert "lamps,37" in question("stock.xlsx") and "lamps,37" in question("stock.csv", "file_name")
    assert question("source.pdf", "file_name") == "How many?"
    for name, cause in (("photo.png", "only text"), ("absent.csv", "is not in"), ("../private.txt", "is not in")):
        with pytest.raises(UserError, match=cause):
            question(name)


@pytest.mark.parametrize(("topics", "judged"), [(("08", "10"), ("8", "10")), (("8", "q09"), ("008", "q9"))])
def test_a_topic_finds_its_judgements_with_or_without_leading_zeros(topics, judged):
    Path("topics.tsv").write_text("".join(f"{name}\tquery {name}\n" for name in topics))
    Path("qrels.txt").write_text("".join(f"{name} 0 d 1\n" for name in judged))
    found = read_judged_queries(Path("topics.tsv"), Path("qrels.txt")).examples
    assert [example.sample.input["question"] for example in found] == [f"query {name}" for name in topics]
