"""The sections that compare the cells of one group. Each is None where it does not apply."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from agentweb.analysis import stats
from agentweb.analysis.axes import effects, levels_of
from agentweb.analysis.groups import Group
from agentweb.analysis.pareto import COSTS, front
from agentweb.analysis.pooled import pooled, stars
from agentweb.analysis.reliability import PASS_MARK, pass_k
from agentweb.analysis.report import figures
from agentweb.analysis.report.blocks import Chart, Section, Table
from agentweb.core.data import Json

_SCALING = ("model.thinking", "strategy.max_turns", "strategy.content_max_turns")
_MOST_LEVELS = 12


def leaderboard(group: Group) -> Section:
    rows, points = [], []
    for row in group.ranking:
        cell, bounds = group.cells[row], stats.mean_interval(group.scores[row], group.sites)
        metrics, mean = cell["metrics"], float(np.nanmean(group.scores[row]))
        points.append((cell["name"], mean, bounds, row in group.best))
        rows.append(
            {"stack": cell["name"], group.metric: mean}
            | dict(zip(("95% low", "95% high"), bounds or (None, None), strict=True))
            | {key: cell[key] for key in ("planned", "scored", "missing")}
            | {"if missing failed": cell.get("main_metric_if_missing_failed"), "stopped": cell.get("stopped")}
            | {"tokens in": metrics.get("input_tokens"), "tokens out": metrics.get("output_tokens")}
            | {"time s": metrics.get("convergence_time_s"), "$ per 1,000": _per_thousand(metrics)}
        )
    best = frozenset(number for number, row in enumerate(group.ranking) if row in group.best)
    units = "Samples that share a site are not taken as independent." if group.sites is not None else ""
    if not units and 1 < group.strata < min(stats.MIN_SITES, len(group.samples)):
        units = f"With only {group.strata} sites or strata, intervals treat samples as independent."
    about = f"Means per episode. Marked stacks cannot be told apart from the leader. {units}"
    charts = [Chart("leaderboard", figures.intervals(points, group.metric))] * (len(rows) > 1)
    return Section("Leaderboard", about, [*charts, Table("leaderboard", rows, best)])


def paired_comparisons(group: Group) -> Section | None:
    rows = []
    for row in (row for row in group.ranking if row in group.against_leader):
        difference, p = group.against_leader[row]
        rows.append(
            {"stack": group.cells[row]["name"], "leader minus stack": difference.mean}
            | dict(zip(("95% low", "95% high"), difference.interval() or (None, None), strict=True))
            | {
                "p (Holm)": p,
                "test": difference.test,
                "samples": difference.n,
                "smallest detectable": difference.detectable,
            }
            | {f"within {stats.MARGIN}": "yes" if difference.within(stats.MARGIN) else "not shown"}
        )
    about = (
        f"The leader, {group.cells[group.ranking[0]]['name']}, against each other stack on the samples that both have. "
        "Intervals are for one comparison each; p is adjusted for all of them."
    )
    if any(cell.get("search") for cell in group.cells):
        about += " These figures take no account of the search having stopped stacks early."
    return Section("Paired comparisons", about, [Table("paired", rows)]) if rows else None


def axes(group: Group) -> Section | None:
    found = effects(group)
    if len(found) < 2:
        return None
    rows = [{"axis": effect.name, "share of variance": effect.share, "p (Holm)": effect.p} for effect in found]
    chart = figures.bars(
        [e.name for e in found], {"share": [e.share for e in found]}, "share of the variance between stacks"
    )
    about = (
        f"How the variance of the stacks' mean {group.metric} divides, noise included. p is from Friedman's test, or a "
        "paired test for two levels, after averaging over the other axes within each sample."
    )
    return Section("Which axis matters", about, [Chart("axes", chart), Table("axes", rows)])


def reliability(group: Group) -> Section | None:
    trials = int(group.episodes["trial"].max()) + 1
    if trials < 2 or group.sign < 0:
        return None
    episodes = dict(list(group.episodes.groupby("cell")))
    depths = sorted({*range(1, min(trials, 5) + 1), trials})
    rows = [
        {"stack": group.cells[row]["name"]}
        | {f"pass^{k}": pass_k(episodes[group.positions[row]], group.metric, k) for k in depths}
        for row in group.ranking
    ]
    about = f"The chance that k trials of a sample all reach {group.metric} {PASS_MARK} or more."
    return Section("Reliability", about, [Table("reliability", rows)])


def efficiency(group: Group) -> Section | None:
    if not (found := front(group)):
        return None
    order = [row for row in group.ranking if row in found]
    points, rows = [], []
    for row in order:
        name, metrics = group.cells[row]["name"], group.cells[row]["metrics"]
        spent = [float(np.nanmean(group.matrix(cost)[row])) if cost not in metrics else metrics[cost] for cost in COSTS]
        points.append((name, metrics[group.metric], spent, found[row][0]))
        rows.append({"stack": name, group.metric: metrics[group.metric], **dict(zip(COSTS, spent, strict=True))})
        rows[-1]["share of draws on the front"] = found[row][1]
    about = (
        "A stack is on the front if no other is as good, as fast and as brief at once. The share is of 1,000 "
        "bootstrap draws. Stacks with almost none are left out of the table."
    )
    kept = [row for row in rows if row["share of draws on the front"] >= 0.01]
    marked = frozenset(number for number, row in enumerate(kept) if row["stack"] in {p[0] for p in points if p[3]})
    return Section(
        "Pareto front",
        about,
        [Chart("pareto", figures.pareto(points, group.metric, COSTS)), Table("pareto", kept, marked)],
    )


def by_axis(group: Group) -> Section | None:
    levels = levels_of(group).set_axis(group.positions)
    shown = [axis for axis in levels if levels[axis].nunique() <= _MOST_LEVELS]
    section = Section(
        "By axis, as in MASTIF",
        "Episodes pooled by level. Brackets are Dunn's test with Holm's correction (* p < 0.05, ** 0.01, *** 0.001; "
        "the eight strongest). These tests take episodes of the same samples as independent, so trust the paired ones.",
    )
    rows: list[Json] = []
    episodes = group.episodes
    for metric in (name for name in dict.fromkeys([group.metric, *COSTS, "tusr", "svs"]) if name in episodes):
        tests = [
            t for axis in shown if (t := pooled(axis, metric, episodes["cell"].map(levels[axis]), episodes[metric]))
        ]
        section.blocks += [Chart(f"violins-{metric}", figures.violins(tests[:5]))] if tests else []
        rows += [
            {"metric": metric, "axis": test.axis, "best level": test.best, "its mean rank": test.mean_ranks[test.best]}
            | {"test": test.test, "statistic": test.statistic, "p": test.p}
            | {"pairs that differ": sum(bool(stars(p)) for p in test.dunn.values())}
            for test in tests
        ]
    section.blocks.append(Table("best-levels", rows))
    return section if rows else None


def scaling(group: Group) -> Section | None:
    section = Section("Test-time scaling", "Quality, output and valid requests as thinking or the turn budget changes.")
    levels = levels_of(group)
    for setting in (name for name in _SCALING if name in levels):
        series: dict[str, dict[str, dict[str, float]]] = {}
        known = levels.dropna(subset=[setting])
        amounts = pd.to_numeric(known[setting], errors="coerce").fillna(known[setting] == "true").astype(float)
        for row in known.index[np.argsort(amounts)]:
            rest = known.loc[row].drop(setting).dropna()
            stack = " / ".join(f"{key}={level}" if "." in str(key) else level for key, level in rest.items())
            for metric in (group.metric, "output_tokens", "valid_request_share"):
                if metric in (metrics := group.cells[row]["metrics"]):
                    series.setdefault(metric, {}).setdefault(stack, {})[known[setting][row]] = metrics[metric]
        section.blocks.append(Chart(f"scaling-{setting}", figures.lines(series, setting)))
    return section if section.blocks else None


def traffic(group: Group) -> Section | None:
    cells = [cell for cell in group.cells if "traffic" in cell]
    shares = pd.DataFrame([cell["traffic"]["shares"] for cell in cells]).fillna(0)
    if shares.shape[1] < 2:
        return None
    by_strategy = shares.groupby([cell["strategy"] for cell in cells], sort=False).mean()
    reference = by_strategy.loc["classical"] if "classical" in by_strategy.index else by_strategy.mean()
    top = list((reference + 1e-6 * by_strategy.mean()).nlargest(20).index)
    chart = figures.bars(top, {name: row[top].tolist() for name, row in by_strategy.iterrows()}, "share of traffic")
    rows = []
    for cell in cells:
        spread = cell["traffic"]
        site, share = next(iter(spread["shares"].items()))
        rows.append(
            {
                "stack": cell["name"],
                "sites reached": len(spread["shares"]),
                "effective sites": spread["effective_sites"],
                "Gini": spread["gini"],
                "top site": site,
                "its share": share,
            }
        )
    about = "Each site's share of the citations in reports, or else of the documents returned: the top 20, by strategy."
    return Section("Traffic", about, [Chart("traffic", chart), Table("traffic", rows)])


def _per_thousand(metrics: Json) -> float | None:
    return 1000 * metrics["cost_usd"] if "cost_usd" in metrics else None


SECTIONS: tuple[Callable[[Group], Section | None], ...] = (
    leaderboard,
    paired_comparisons,
    axes,
    reliability,
    efficiency,
    by_axis,
    scaling,
    traffic,
)
