import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats as reference
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.weightstats import ttost_paired

from agentweb.analysis import stats
from agentweb.analysis.axes import axis_test, variance_shares
from agentweb.analysis.groups import adjusted_means, against, beaten
from agentweb.analysis.pareto import undominated
from agentweb.analysis.pooled import pooled
from agentweb.analysis.reliability import judge_agreement, pass_k
from benchmarks.simulated import draw, race

A, B = np.random.default_rng(1).uniform(size=(2, 40))


def test_mcnemar_is_exact_in_any_order():
    pairs = np.array([[1, 0]] * 15 + [[0, 1]] * 3 + [[1, 1]] * 50, dtype=float)
    for order in (pairs, np.random.default_rng(0).permutation(pairs)):
        found = stats.paired(*order.T)
        assert (found.test, round(found.p, 4)) == ("McNemar", 0.0075)


def test_the_paired_tests_agree_with_scipy():
    found, expected = stats.paired(A, B), reference.ttest_rel(A, B)
    assert (found.p, *found.interval()) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    flipped = reference.permutation_test((A[:9] - B[:9],), np.mean, permutation_type="samples")
    assert stats.paired(A[:9], B[:9]).p == pytest.approx(flipped.pvalue)


def test_four_equal_wins_prove_nothing():
    assert stats.paired(np.full(4, 0.75), np.full(4, 0.25)).p == 2 / 16


@pytest.mark.parametrize("margin", [0.05, 0.1, 0.15, 0.3])
def test_equivalence_agrees_with_statsmodels(margin):
    assert stats.paired(A, B).within(margin) == (ttost_paired(A, B, -margin, margin)[0] < 0.05)


def test_textbook_values():
    assert stats.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert stats.mean_interval(np.repeat([1.0, 0.0], [81, 182])) == pytest.approx(
        (0.2553, 0.3662), abs=1e-4
    )  # Wilson's
    assert stats.samples_needed(spread=1, difference=0.5, rivals=1) == 34  # a paired t test at d = 0.5
    assert stats.paired(np.resize([1.5, -0.5], 34), np.zeros(34)).detectable == pytest.approx(0.5, abs=0.01)


def test_a_few_equal_scores_are_no_certainty():
    few, many = (stats.mean_interval(np.full(count, 0.5)) for count in (3, 300))
    assert few == pytest.approx((0.146, 0.854), abs=0.001) and 0.49 < many[0] < 0.5 < many[1] < 0.51


def test_pass_k():
    trials = pd.DataFrame({"sample": list("aaaabbbb"), "score": [1, 1, 1, 0, 1, 0, 0, 0]})
    assert [pass_k(trials, "score", k) for k in (1, 2, 5)] == [0.5, (3 / 6 + 0) / 2, None]


def test_variance_shares_agree_with_anova():
    table = pd.DataFrame([(a, b, c) for a in "xyz" for b in "pq" for c in "uv"], columns=list("abc")).assign(y=A[:12])
    squares = anova_lm(ols("y ~ (a + b + c) ** 2", table).fit())["sum_sq"]
    expected = {
        tuple(name.split(":")) if name != "Residual" else (): value / squares.sum() for name, value in squares.items()
    }
    assert variance_shares(table[list("abc")], table["y"].to_numpy()) == pytest.approx(expected)


def test_an_axis_is_averaged_over_the_others_before_friedman():
    scores = np.random.default_rng(2).uniform(size=(6, 20))
    expected = reference.friedmanchisquare(*scores.reshape(3, 2, 20).mean(axis=1)).pvalue
    assert axis_test(scores, pd.Series(list("xxyyzz"))) == pytest.approx(expected)


def test_the_papers_tests_by_hand():
    levels, values = pd.Series(np.repeat(list("xyz"), 4)), pd.Series([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1000.0])
    found = pooled("axis", "score", levels, values)
    assert (found.test, found.best, found.mean_ranks) == ("Kruskal-Wallis", "z", {"x": 2.5, "y": 6.5, "z": 10.5})
    assert found.statistic == pytest.approx(12 / (12 * 13) * 4 * 32)
    z = 8 / math.sqrt(12 * 13 / 12 * (1 / 4 + 1 / 4))
    assert found.dunn["x", "z"] == pytest.approx(3 * 2 * reference.norm.sf(z))
    assert pooled("axis", "time_s", levels, values.clip(upper=12)).test == "ANOVA"


def test_judge_agreement_by_hand():
    # Agreement on 35 of 50 where chance gives half: kappa 0.4.
    judged, exact = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [20, 5, 10, 15], axis=0).T
    votes = ['[["correct", {"true": 2}]]', '[["correct", {"false": 2}]]', '[["correct", {"true": 1, "false": 1}]]']
    table = pd.DataFrame({"accuracy": judged, "exact_match": exact, "votes": [*votes, *[None] * 47], "key": range(50)})
    table = table.assign(outcome="answered", answer="same length", cell=0)
    other = table.assign(cell=1, accuracy=exact, exact_match=np.nan, votes=None)
    cells = [{"id": "c", "judge": "one"}, {"id": "c", "judge": "two"}]
    found = {name: value for name, _, value, _ in judge_agreement(cells, pd.concat([table, other], ignore_index=True))}
    expected = {"repeated votes on correct": 1 / 3, "accuracy and exact match": 0.4, "accuracy by one and by two": 0.4}
    assert found == pytest.approx(expected)


def test_the_front():
    assert undominated(np.array([[1, 1], [2, 0], [1, 0], [1, 1]])).tolist() == [True, True, False, True]


def test_missing_the_hard_samples_is_no_advantage():
    means = adjusted_means(np.array([[0.9, 0.9, 0.2, 0.2], [0.8, 0.8, np.nan, np.nan]]))
    assert means[0] - means[1] == pytest.approx(0.1)


RUNS = 400
SLACK = 2 * math.sqrt(0.05 * 0.95 / RUNS)


def simulations(means, samples, kind):
    random = np.random.default_rng(3)
    for _ in range(RUNS):
        scores = draw(random, np.array(means), np.linspace(0.15, 0.3, len(means)), samples)
        yield (scores > 0.5).astype(float) if kind == "0/1" else scores


def best_of(scores):
    leader = int(scores.mean(axis=1).argmax())
    comparisons = against(scores, leader)
    return [row for row in range(len(scores)) if not beaten(comparisons.get(row))]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["graded", "0/1"])
@pytest.mark.parametrize(("stacks", "choose"), [(2, best_of), (12, best_of), (2, race), (5, race)])
def test_equal_stacks_rarely_yield_a_winner_and_a_barely_best_one_is_rarely_lost(stacks, choose, kind):
    kept = [choose(scores) for scores in simulations([0.5001] + [0.5] * (stacks - 1), 60, kind)]
    kept = [one.survivors for one in kept] if choose is race else kept
    assert np.mean([len(rows) == 1 for rows in kept]) <= 0.05 + SLACK
    assert np.mean([0 not in rows for rows in kept]) <= 0.05 + SLACK


@pytest.mark.parametrize("samples", [10, 100, 200])
@pytest.mark.parametrize("gains", [0, 0.05])
def test_a_stack_that_seldom_differs_but_is_worse_by_the_margin_is_rarely_cleared(samples, gains):
    luck = np.random.default_rng(5).random((RUNS // 2, samples))
    pairs = list(zip(1.0 * (luck < gains), 1.0 * (luck > 1 - gains - stats.MARGIN), strict=True))
    advantages = [stats.granted(*pair, stats.MARGIN) for pair in pairs]
    assert np.mean([found.mean > 0 and found.p < 0.05 for found in advantages]) <= 0.05
    assert np.mean([stats.paired(*pair).within(stats.MARGIN) for pair in pairs]) <= 0.1


def test_a_margin_does_not_hide_a_small_steady_gain():
    assert stats.granted(A / 2 + 0.01, A / 2, 0.02).p < 0.05


def test_small_costs_are_not_taken_for_fractions():
    assert stats.granted(A / 1000, B / 1000, 0.001, in_units=True).p < 0.05 < stats.granted(A / 1000, B / 1000, 0.001).p


def test_a_clear_winner_is_named():
    assert np.mean([best_of(scores) == [0] for scores in simulations([0.7, 0.5, 0.5], 60, "graded")]) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["graded", "0/1", "difference", "sites"])
def test_intervals_cover_the_truth_93_to_97_percent_of_the_time(kind):
    random, covered = np.random.default_rng(4), []
    sites = np.repeat(np.arange(25), np.arange(25) % 7 + 1)
    for _ in range(2000):
        scores = draw(random, np.array([0.6, 0.5]), np.array([0.2, 0.3]), len(sites))
        if kind == "difference":
            bounds, truth = stats.paired(*scores).interval(), 0.1
        elif kind == "sites":
            bounds, truth = stats.mean_interval(scores[0] + random.normal(0, 0.2, 25)[sites], sites), 0.6
        else:
            values = scores[0] if kind == "graded" else (scores[0] > 0.5).astype(float)
            bounds, truth = stats.mean_interval(values), 0.6 if kind == "graded" else reference.norm.cdf(0.5)
        covered.append(bounds[0] <= truth <= bounds[1])
    assert 0.93 <= np.mean(covered) <= 0.97
