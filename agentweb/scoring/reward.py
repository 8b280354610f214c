"""`reward`: whether an episode left the expected state, made the expected calls, and answered each turn."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import ClassVar

from agentweb.core.component import Component
from agentweb.core.interfaces import Judge, Scorer
from agentweb.core.metrics import SHARE, Metric, Score
from agentweb.core.samples import Gold
from agentweb.core.state import call_differences, calls_made, differences, replies
from agentweb.core.trace import Episode
from agentweb.scoring.matching import grade

_PARTS = ("state_correct", "calls_correct", "turns_correct", "answer_given")


class Reward(Component, Scorer):
    declared_metrics: ClassVar[Mapping[str, Metric]] = dict.fromkeys(("reward", "idle_reward", *_PARTS), SHARE)

    async def score(self, episode: Episode, gold: Gold, judge: Judge | None) -> dict[str, float]:
        parts = _parts(episode, gold)
        if not parts:
            return {}
        if episode.outcome in ("limit", "agent_error"):
            parts = dict.fromkeys(parts, 0.0)
        reward = _all_met(parts)
        if parts.keys() & {"turns_correct", "answer_given"}:
            is_unsure = reward > _all_met(_parts(episode, gold, surely=True))
            reward = Score(reward, "unsure: an answer matches only loosely" if is_unsure else None, is_unsure=is_unsure)
        scores = {"reward": reward, **parts}
        if "state" in gold or "calls" in gold:
            idle = replace(episode, state=episode.first_state, spans=[], conversation=[], answer="")
            scores["idle_reward"] = _all_met(_parts(idle, gold))
        return scores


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
    return parts


def _check_shape(expected: object, episode: Episode) -> None:
    """An expected state of another shape than the environment's is a mistake in the file, not the agent's failure."""
    states = [episode.first_state, episode.state]
    if not any(isinstance(state, type(expected)) for state in states):
        raise ValueError(f"expected_state is a {type(expected).__name__}, and the environment's state is not")


def _turns_correct(episode: Episode, gold: Gold, is_correct: Callable[[str, object, str], bool]) -> float:
    """Among the turns that have an answer. One that was never reached is wrong."""
    questions, said = [episode.input["question"], *episode.input.get("turns", ())], replies(episode)
    right = []
    for number, answers in enumerate(gold["turn_answers"]):
        if answers:
            right.append(number < len(said) and is_correct(said[number], answers, questions[number]))
    return fmean(right)
