"""`reward`: whether an episode left the expected state, made the expected calls, and answered each turn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, ClassVar

from agentweb.core.component import Component
from agentweb.core.errors import suggest
from agentweb.core.interfaces import Judge, Scorer
from agentweb.core.metrics import SHARE, Metric, Score
from agentweb.core.samples import FINAL_URL, FIRST_URL, Gold, questions_of
from agentweb.core.state import (
    call_differences,
    calls_made,
    differences,
    explain,
    failed_checks,
    final_url,
    replies,
    url_differences,
)
from agentweb.core.text import cut_middle
from agentweb.core.trace import Episode, Span
from agentweb.scoring.matching import grade

_PARTS = ("state_correct", "checks_correct", "url_correct", "calls_correct", "turns_correct", "answer_given")


class Reward(Component, Scorer):
    declared_metrics: ClassVar[Mapping[str, Metric]] = dict.fromkeys(("reward", "idle_reward", *_PARTS), SHARE)

    async def score(self, episode: Episode, gold: Gold, judge: Judge | None) -> dict[str, float]:
        _check_names(gold.get("checks", ()), episode)
        parts = _parts(episode, gold)
        if not parts:
            return {}
        if episode.outcome in ("limit", "agent_error"):
            parts = dict.fromkeys(parts, 0.0)
        reward = _all_met(parts)
        if parts.keys() & {"turns_correct", "answer_given"}:
            is_unsure = reward > _all_met(_parts(episode, gold, surely=True))
            reward = Score(reward, "unsure: an answer matches only loosely" if is_unsure else None, is_unsure=is_unsure)
        if not reward and gold.keys() & {"checks", "url"}:
            reward = Score(
                0, "; ".join(what_is_unmet(episode, gold)), is_unsure=False if isinstance(reward, Score) else None
            )
        return {"reward": reward, **parts, "idle_reward": _all_met(_parts(_had_it_done_nothing(episode), gold))}


def _had_it_done_nothing(episode: Episode) -> Episode:
    first_url = next((span.data[FIRST_URL] for span in episode.spans if FIRST_URL in span.data), None)
    at_the_start = Span(0, None, "environment", "", 0, data={FINAL_URL: first_url or ""})
    return replace(episode, state=episode.first_state, spans=[at_the_start], conversation=[], answer="")


def what_is_unmet(episode: Episode, gold: Gold) -> list[str]:
    """How an episode departs from all that its sample expects, each turn's answer included. Empty if it does not."""
    lines, said = explain(episode, gold), replies(episode)
    questions = questions_of(episode.input)
    for number, answers in enumerate(gold.get("turn_answers", ())):
        expected = f"turn {number + 1}: expected {' or '.join(map(str, answers or ()))}"
        if answers and number >= len(said):
            lines.append(f"{expected}, and it was never reached")
        elif answers and not grade(said[number], gold | {"answers": answers}, questions[number]).is_right:
            lines.append(f"{expected}, found {cut_middle(said[number], 200)}")
    mentions = gold.get("mentions")
    if mentions and not any(grade(reply, gold | {"answers": mentions}, "").is_right for reply in said):
        lines.append(f"no reply gave the answer {' or '.join(map(str, mentions))}")
    return lines


def _all_met(parts: Mapping[str, float]) -> float:
    return float(all(share == 1 for share in parts.values()))


def _parts(episode: Episode, gold: Gold, *, surely: bool = False) -> dict[str, float]:
    """`surely` counts a loose match as wrong."""

    def is_correct(reply: str, answers: object, question: str = "") -> bool:
        found = grade(reply, gold | {"answers": answers}, question)
        return found.is_right and not (surely and found.is_unsure)

    parts = {}
    if "state" in gold:
        _check_shape(gold["state"], episode)
        parts["state_correct"] = float(not differences(gold["state"], episode.state))
    if "calls" in gold:
        parts["calls_correct"] = float(
            not call_differences(gold["calls"], calls_made(episode), ordered=gold["ordered"])
        )
    if "turn_answers" in gold:
        parts["turns_correct"] = _turns_correct(episode, gold, is_correct)
    if "mentions" in gold:
        parts["answer_given"] = float(any(is_correct(reply, gold["mentions"]) for reply in replies(episode)))
    if "checks" in gold:
        parts["checks_correct"] = 1 - len(failed_checks(gold["checks"], episode.state)) / len(gold["checks"])
    has_failed = not _all_met(parts) or episode.outcome != "answered"
    if "url" in gold and not (has_failed and final_url(episode) is None):  # or else it need not be known
        parts["url_correct"] = float(not url_differences(gold["url"], final_url(episode)))
    return parts or ({"url_correct": 0.0} if "url" in gold else {})


def _check_names(checks: Sequence[str], episode: Episode) -> None:
    """A check of a part that the state never has is a mistake in the file, not the agent's failure."""
    import jmespath

    known = {name for state in (episode.first_state, episode.state) if isinstance(state, dict) for name in state}
    for check in checks if known else ():
        for name in sorted(set(_first_names(jmespath.compile(check).parsed)) - known):
            raise ValueError(f"the check {check} names {name}, which the state lacks. {suggest(name, known)}")


def _first_names(node: Any) -> Iterator[str]:
    """The fields that an expression takes from the state itself."""
    if not isinstance(node, dict) or node["type"] == "expref":
        return
    if node["type"] == "field":
        yield node["value"]
    is_a_chain = node["type"].endswith(("projection", "subexpression", "index_expression", "pipe"))
    for child in node["children"][: 1 if is_a_chain else None]:
        yield from _first_names(child)


def _check_shape(expected: object, episode: Episode) -> None:
    """An expected state of another shape than the environment's is a mistake in the file, not the agent's failure."""
    states = [episode.first_state, episode.state]
    if not any(isinstance(state, type(expected)) for state in states):
        raise ValueError(f"expected_state is a {type(expected).__name__}, and the environment's state is not")


def _turns_correct(episode: Episode, gold: Gold, is_correct: Callable[[str, object, str], bool]) -> float:
    """Among the turns that have an answer. One that was never reached is wrong."""
    questions, said = questions_of(episode.input), replies(episode)
    right = []
    for number, answers in enumerate(gold["turn_answers"]):
        if answers:
            right.append(number < len(said) and is_correct(said[number], answers, questions[number]))
    return fmean(right)
