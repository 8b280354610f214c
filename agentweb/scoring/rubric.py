"""MASTIF's three-part rubric."""

import json
from statistics import fmean
from typing import ClassVar

from pydantic import Field

from agentweb.core.component import Component
from agentweb.core.data import Json
from agentweb.core.interfaces import Judge, Scorer
from agentweb.core.metrics import SHARE, Score
from agentweb.core.samples import Gold
from agentweb.core.schemas import object_schema
from agentweb.core.text import cut_middle
from agentweb.core.trace import Episode
from agentweb.scoring.declared import BAD_SHARE
from agentweb.scoring.judging import judge_prompt

_PARTS = ("task_understanding", "task_adherence", "task_completion")
_FIELDS: dict[str, Json] = {"_reason": {"type": "string"}, "": {"type": "number", "minimum": 0, "maximum": 1}}
_VOTE = object_schema(**{f"{part}{suffix}": schema for part in _PARTS for suffix, schema in _FIELDS.items()})
_EVENT_CHARS = 40_000


class Rubric(Component, Scorer):
    declared_metrics: ClassVar = dict.fromkeys([*_PARTS, "tcr"], SHARE) | {"completed_with_no_tool_call": BAD_SHARE}

    threshold: float = Field(0.7, gt=0, le=1)
    """The `task_completion` from which a task counts towards `tcr`."""

    async def score(self, episode: Episode, gold: Gold, judge: Judge | None) -> dict[str, float]:
        if not judge:
            return {}
        tools = episode.of_kind("tool")
        scores = dict.fromkeys(_PARTS, 0.0)
        if episode.outcome == "answered":
            events = [
                f"{span.name}({json.dumps(span.data['arguments'])}) -> {span.data.get('result', span.error)}"
                for span in tools
            ]
            shown = (
                "\n\n".join(cut_middle(event, _EVENT_CHARS // len(events)) for event in events) or "No tool was called."
            )
            task = "\n".join(str(value) for value in episode.input.values() if value)
            votes = await judge.ask(judge_prompt("rubric", task=task, tool_events=shown, answer=episode.answer), _VOTE)
            scores = {part: Score(fmean(vote[part] for vote in votes), votes[0][f"{part}_reason"]) for part in _PARTS}
        completed = round(scores["task_completion"], 9) >= self.threshold
        return scores | {"tcr": float(completed), "completed_with_no_tool_call": float(completed and not tools)}
