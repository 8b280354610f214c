"""How often `correct` agrees with recorded verdicts on real models' answers.

    python -m benchmarks.answers FOLDER_OR_FILE

These are question files whose rows also have `replies: {system: {text, right}}`, or a `reply` and `right`. The
rules were written while reading the errors on the even rows, so the odd rows are the fair test.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from agentweb.scoring.matching import grade
from agentweb.tasks.custom import Custom

Outcomes = Counter[tuple[bool, bool, bool]]
"""Replies, by whether the rule accepts them, whether it is unsure, and whether they are right."""


def outcomes(path: Path, rows: slice) -> Outcomes:
    counts: Outcomes = Counter()
    for example in Custom(path=path).load(None).examples[rows]:
        columns = example.columns
        replies = (
            json.loads(columns["replies"]).values()
            if "replies" in columns
            else [{"text": columns["reply"], "right": columns["right"] == "1"}]
        )
        for reply in replies:
            found = grade(reply["text"], example.gold, example.sample.input["question"])
            counts[found.is_right, found.is_unsure, reply["right"]] += 1
    return counts


def rates(counts: Outcomes) -> tuple[float, float, float, float, float]:
    """Agreement; wrong replies accepted, and those not marked unsure; right ones refused; accepted ones unsure."""
    right = sum(count for (_, _, is_right), count in counts.items() if is_right)
    wrong, refused = counts.total() - right, counts[False, False, True]
    accepted = counts[True, False, False] + counts[True, True, False]
    unsure = counts[True, True, True] + counts[True, True, False]
    shares = (
        accepted / wrong,
        counts[True, False, False] / wrong,
        refused / right,
        unsure / (right - refused + accepted),
    )
    return 1 - (accepted + refused) / counts.total(), *shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("place", type=Path)
    place = parser.parse_args().place
    names = ("replies", "agrees", "wrong accepted", "and not unsure", "right refused", "unsure")
    print(f"{'set':<20}{'rows':<6}", *(f"{name:>15}" for name in names))
    for path in sorted(place.glob("*.jsonl")) if place.is_dir() else [place]:
        even, odd = outcomes(path, slice(0, None, 2)), outcomes(path, slice(1, None, 2))
        for rows, counts in {"even": even, "odd": odd, "all": even + odd}.items():
            print(f"{path.stem:<20}{rows:<6}", f"{counts.total():>15,}", *(f"{rate:>15.1%}" for rate in rates(counts)))


if __name__ == "__main__":
    main()
