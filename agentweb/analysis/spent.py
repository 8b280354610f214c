"""What a whole sweep has paid, in words."""

from agentweb.core.data import Json


def spent_in_words(spent: Json) -> str:
    """`spent` is the summary's."""
    words = _amount(spent)
    if list(spent["by_role"]) not in ([], ["agents"]):
        words += f" ({'; '.join(f'{role}: {_amount(figures)}' for role, figures in spent['by_role'].items())})"
    if spent["estimated_tokens"]:
        words += (
            f". That counts an estimate of {spent['estimated_tokens']:,} tokens for calls with no count or no answer"
        )
    return words


def _amount(figures: Json) -> str:
    tokens, known = f"{figures['tokens']:,} tokens", f"${figures['known_usd']:,.4f}"
    if figures["cost_usd"] is not None:
        return f"{tokens}, {known}"
    return f"{tokens}, {known} and calls of unknown cost" if figures["known_usd"] else f"{tokens}, at an unknown cost"
