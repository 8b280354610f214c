"""Models that their providers have withdrawn. No other is ever put in the place of one."""

from collections.abc import Sequence

from agentweb.core.errors import UserError
from agentweb.experiment.model_servers.served_model import ServedModel
from agentweb.experiment.planning.cells import Cell
from agentweb.experiment.planning.current import Current


def retirement_notes(cells: Sequence[Cell], judge: ServedModel | None) -> list[str]:
    return list(dict.fromkeys(served.retirement_notice for served in _models(cells, judge) if served.retirement))


def refuse_to_begin_on_gone_models(cells: Sequence[Cell], judge: ServedModel | None, current: Current) -> None:
    """A cell that has a journal may go on: what it has is still scored and reported, and what it lacks is missing."""
    if not any(served.gone for served in _models(cells, judge)):
        return
    new = [cell for cell in cells if not any(current.stored_episodes(cell.identity))]
    notices = dict.fromkeys(served.retirement_notice for served in _models(new, judge) if served.gone)
    if new and notices:
        raise UserError("\n".join(notices))


def _models(cells: Sequence[Cell], judge: ServedModel | None) -> list[ServedModel]:
    agents = [served for cell in cells for served in cell.models.values()]
    return [*agents, judge] if judge else agents
