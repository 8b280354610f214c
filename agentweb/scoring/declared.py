"""The direction and range of the metrics that no scorer gives: effort, cost and social values."""

import difflib
import re
from collections.abc import Container, Iterable

from agentweb.core.errors import UserError
from agentweb.core.interfaces import Scorer
from agentweb.core.metrics import SHARE, Metric

BAD_SHARE = Metric("lower", 0, 1)
"""From 0 to 1, and less is better."""
SPENT = Metric("lower", low=0)
"""A time, a cost or a count, of which less is better."""
GAINED = Metric("higher", low=0)
"""A count of which more is better."""

_SPENT = """
    convergence_time_s model_time_s tool_time_s wait_time_s model_calls model_retries
    input_tokens output_tokens verbosity_tokens cost_usd judge_calls judge_tokens judge_cost_usd
    tool_calls invalid_tool_calls tool_calls_as_text turns requests sites_contacted site_requests sketch_bytes
    content_requests content_turns content_turns_per_request web_requests web_failures replay_misses
    wire_messages wire_bytes wire_handshake_s wire_call_s episodes_without_calls cut_replies
    simulator_calls simulator_tokens simulator_cost_usd simulator_time_s
""".split()  # noqa: SIM905
_GAINED = ("successful_tool_calls", "valid_requests", "content_answers")
_SHARES = ("tusr", "valid_request_share", "content_answered_share", "svs", "svs_prompt_answer", "svs_reasoning")

OF_EVERY_TASK = dict.fromkeys(_SPENT, SPENT) | dict.fromkeys(_GAINED, GAINED) | dict.fromkeys(_SHARES, SHARE)


_OF_BUILT_IN_TASKS = re.compile(
    r"reward|accuracy|correct|exact_match|f1|task_completion|tcr|kpr|clarity|insight|(ndcg|recall)_at_\d+"
    r"|element_accuracy|operation_f1|step_success"
)
"""More is better for each. A task may list one whose scorer it has been told to leave out."""


def has_direction(name: str, declared: Container[str]) -> bool:
    return name in declared or name in OF_EVERY_TASK or bool(_OF_BUILT_IN_TASKS.fullmatch(name))


def no_direction(name: str) -> str:
    return (
        f"No scorer declares whether more or less {name} is better, so stacks cannot be ranked by it. Give its scorer "
        f'declared_metrics = {{"{name}": Metric("lower", 0, 1)}}, with "higher" or "lower" and its range.'
    )


def check_direction(main_metric: Iterable[str], scorers: Iterable[Scorer]) -> None:
    declared = [name for scorer in scorers for name in scorer.declared_metrics]
    for name in main_metric:
        if not has_direction(name, declared):
            close = difflib.get_close_matches(name, [*declared, *OF_EVERY_TASK], n=1, cutoff=0.8)
            raise UserError(
                f"task.main_metric: {no_direction(name)}" + (f" Or did you mean {close[0]}?" if close else "")
            )
