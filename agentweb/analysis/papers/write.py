"""A sweep's `paper/` folder: each table and figure by itself, and all of them as one document."""

import logging
import shutil
import warnings
from pathlib import Path

import pandas as pd

from agentweb.analysis.papers import agentwebbench, mastif
from agentweb.analysis.papers.exhibits import Lacking, PaperFigure, PaperTable, as_latex, as_markdown
from agentweb.core.data import Json
from agentweb.system.disk import write_whole

log = logging.getLogger(__name__)
_PAPERS = {"agentwebbench": ("AgentWebBench", agentwebbench.exhibits), "mastif": ("MASTIF", mastif.exhibits)}
_PREAMBLE = "\\documentclass{article}\n\\usepackage[margin=15mm]{geometry}\n\\usepackage{booktabs,graphicx}"


def write_paper(sweep_folder: Path, paper: str, summary: Json, episodes: pd.DataFrame, *, figures: bool) -> None:
    title, exhibits_of = _PAPERS[paper]
    folder = sweep_folder / "paper"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    opening = [f"{summary['name']}, in the shape of {title}'s tables and figures.", *_missing(summary)]
    markdown, latex = list(map(as_markdown, opening)), list(map(as_latex, opening))
    for exhibit in exhibits_of(summary, episodes):
        if isinstance(exhibit, PaperFigure) and not figures:
            exhibit = Lacking(f"Figure {exhibit.number}", "report=true")
        if isinstance(exhibit, Lacking):
            sentence = f"{exhibit.name} needs {exhibit.needs}."
            texts = as_markdown(sentence), as_latex(sentence)
        else:
            texts = _table(exhibit, folder) if isinstance(exhibit, PaperTable) else _figure(exhibit, folder)
        markdown.append(texts[0].rstrip())
        latex.append(texts[1].rstrip())
    write_whole(folder / "paper.md", "\n\n".join(markdown) + "\n")
    write_whole(folder / "paper.tex", "\n\n".join([_PREAMBLE, r"\begin{document}", *latex, "\\end{document}\n"]))
    log.info("%s's tables: %s, and paper.tex beside it", title, folder / "paper.md")


def _missing(summary: Json) -> list[str]:
    count = sum(cell["missing"] + cell["missing_scores"] for cell in summary["cells"])
    return [f"Missing, and in no mean: {count:,} episodes or scores."] if count else []


def _table(table: PaperTable, folder: Path) -> tuple[str, str]:
    markdown, latex = table.markdown(), table.latex()
    write_whole(folder / f"table-{table.number}.md", markdown)
    write_whole(folder / f"table-{table.number}.tex", latex)
    return markdown, latex


def _figure(figure: PaperFigure, folder: Path) -> tuple[str, str]:
    import matplotlib

    from agentweb.analysis.report.figures import STYLE, without_control_characters

    stem = f"figure-{figure.number}"
    # A site or a stack may be named in a script that the font lacks.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        drawn = without_control_characters(figure.draw())
        drawn.savefig(folder / f"{stem}.svg", metadata={"Date": None})
        drawn.set_layout_engine("none")
        drawn.savefig(folder / f"{stem}.pdf", metadata={"CreationDate": None})
    markdown = f"![Figure {figure.number}]({stem}.svg)\n\n**Figure {figure.number}.** {as_markdown(figure.caption)}"
    latex = [
        r"\begin{figure*}[p]\centering",
        rf"\includegraphics[width=\linewidth,height=0.9\textheight,keepaspectratio]{{{stem}.pdf}}",
        rf"\setcounter{{figure}}{{{figure.number - 1}}}\caption{{{as_latex(figure.caption)}}}",
        r"\end{figure*}",
    ]
    return markdown, "\n".join(latex)
