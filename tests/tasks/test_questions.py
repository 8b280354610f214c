import json
from pathlib import Path

import pytest

from agentweb import UserError
from agentweb.tasks.custom import Custom
from tests.support import shared_data

OPTIONS = ["four", "seven", "nine"]
ASKED = "Prime?\n\nA. four\nB. seven\nC. nine"


def load(content, **settings):
    rows = content if isinstance(content, list) else [content]
    Path("q").write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, rows)))
    return Custom(path="q", **settings).load(None)


@pytest.mark.parametrize(
    "content",
    [
        "Question,A,B,C,D,Answer\nPrime?,four,seven,nine,,B",
        "question,option_1,option_2,option_3,answer\nPrime?,four,seven,nine,Seven",
        "question,choices,answer\nPrime?,\"['four', 'seven', 'nine']\",(b)",
        "question,options,answer\nPrime?,A) four | B) seven | C) nine,B. seven",
        {"question": "Prime?", "choices": OPTIONS, "answer": 1},
        {"input": "Prime?", "choices": OPTIONS, "target": "B"},
        {"question": "Prime?", "choices": {"text": OPTIONS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"question": "Prime?", "options": dict(zip("ABC", OPTIONS, strict=True)), "answer": "seven"},
        {"input": "Prime?", "target_scores": {"four": 0, "seven": 1, "nine": 0}},
        {"question": ASKED, "choices": OPTIONS, "answer": "B"},
    ],
)
def test_options_are_sent_and_the_gold_is_a_letter_and_a_text(content):
    [example] = load(content).examples
    assert (example.sample.input, example.gold) == (
        {"question": ASKED},
        {"answers": ["B", "seven"], "choices": OPTIONS},
    )
    assert not example.columns


def test_the_whole_file_says_where_indexes_start_or_else_a_note_does():
    def letters(*indexes, **settings):
        dataset = load([{"question": f"{n}?", "choices": OPTIONS, "answer": n} for n in indexes], **settings)
        return "".join(example.gold["answers"][0] for example in dataset.examples), " ".join(dataset.notes)

    assert [letters(0, 1), letters(1, 3), letters(1, 2, answer_is="index_from_1")] == [
        ("AB", ""),
        ("AC", ""),
        ("AB", ""),
    ]
    assert letters(1, 2)[0] == "BC" and "task.answer_is=index_from_1" in letters(1, 2)[1]
    with pytest.raises(UserError, match="record 1: the answer '7' is none of its 3 options"):
        letters(7)


def test_columns_a_and_b_need_not_be_options():
    [example] = load("question,a,b,answer\nSum?,20,22,42").examples
    assert (example.sample.input, example.columns) == ({"question": "Sum?"}, {"a": "20", "b": "22"})


@pytest.mark.parametrize(
    "row",
    [
        {"input": [{"role": "user", "content": "Why?"}], "ideal": "So"},
        {"input": [{"role": "system", "content": "Why?"}], "ideal": ["So"]},
        {
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
                {"role": "assistant", "content": "So"},
            ]
        },
        {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "So"}]},
        {"inputs": {"question": "Why?"}, "outputs": {"answer": "So"}},
        {"item": {"input": "Why?", "expected_output": "So"}},
        {"user_input": "Why?", "reference": "So"},
        {"problem": "Why?", "solution": "So"},
        {"Question": "Why?", "Final answer": "So"},
        {"instruction": "Why?", "input": "", "output": "So"},
        {"question": "Why?", "answer": {"value": "So", "aliases": ["So"]}},
    ],
)
def test_other_tools_files_load_as_they_are(row):
    [example] = load(row).examples
    assert (example.sample.input, example.gold) == ({"question": "Why?"}, {"answers": ["So"]})


@pytest.mark.parametrize("name", ["openai_evals_determinant", "inspect_theory_of_mind"])
def test_the_public_question_files_load(name):
    dataset = Custom(path=shared_data(f"question_files/{name}.jsonl")).load(None)
    assert not dataset.notes and all("role" not in example.sample.input["question"] for example in dataset.examples)


def test_a_chat_logs_earlier_turns_and_system_message_are_sent_as_such():
    earlier = [{"role": "user", "content": "Snow?"}, {"role": "assistant", "content": "blanc"}]
    messages = [{"role": "system", "content": "In French."}, *earlier, {"role": "user", "content": "Grass?"}]
    [example] = load({"input": messages, "ideal": "vert"}).examples
    brief = Custom(path="q").brief(example.sample)
    assert (brief.instructions, brief.history, brief.message) == ("In French.", tuple(earlier), "Grass?")
    assert Custom(path="q", instructions="Be brief.").brief(example.sample).instructions == "Be brief.\n\nIn French."


def test_an_image_is_not_dropped_in_silence():
    with pytest.raises(UserError, match="record 1: a message has a part of type image_url"):
        load({"input": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]})


def test_a_cell_that_spells_a_list_is_several_texts_or_one_sequence():
    dataset = load("question,answer\nSort,\"[1, 2, 3]\"\nCity?,\"['Paris', 'City of Light']\"\nPet?,['cat' 'dog']")
    answers = [example.gold["answers"] for example in dataset.examples]
    assert answers == [["[1, 2, 3]"], ["Paris", "City of Light"], ["cat", "dog"]]
    assert "Read 2 cells" in dataset.notes[0] and "Read 1 cell ([1, 2, 3]) as one answer" in dataset.notes[1]


@pytest.mark.parametrize("rival", ["ground_truth", "Reference", "expected_output", "Gold answer", "correct_answer"])
def test_two_columns_that_could_be_the_gold_are_refused(rival):
    content = f"question,answer,{rival}\nSame?,4,4\nSum?,7,5"
    with pytest.raises(UserError, match=r"line 3.*task\.columns\.answer="):
        load(content)
    assert load(content, columns={"answer": rival}).examples[1].gold == {"answers": ["5"]}
    assert load(content, columns={"answer": "answer"}).examples[1].gold == {"answers": ["7"]}


def test_a_worked_solution_or_a_mark_beside_the_answer_is_no_second_gold():
    assert load("question,answer,solution,correct\nSum?,5,2 and 3,yes").examples[0].gold == {"answers": ["5"]}


@pytest.mark.parametrize(
    "content",
    [
        'Context,question,answer\n"It ships from Leeds.\n\nIt is red.",Where?,Leeds',
        {"question": "Where?", "contexts": ["It ships from Leeds.", "It is red."], "answer": "Leeds"},
    ],
)
def test_a_context_is_sent_with_its_question(content):
    assert load(content).examples[0].sample.input == {"question": "It ships from Leeds.\n\nIt is red.\n\nWhere?"}
    assert load(content, send_context=False).examples[0].sample.input == {"question": "Where?"}


def test_a_context_that_sets_up_an_environment_is_not_sent():
    Path("own.py").write_text("class Shop:\n    def __init__(self, context): pass")
    [example] = load("context,question\nhidden,Where?", environment="own.py:Shop").examples
    assert example.sample.input == {"question": "Where?", "context": "hidden"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\nSum?,#N/A", "line 2: the answer is a spreadsheet's error"),
        ("question,A,B,C,D,answer\nPrime?,four,seven,nine,ten,2", "task.answer_is=index_from_1"),
    ],
)
def test_a_gold_that_would_be_a_guess_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        load(content)
