"""The roles in which a sweep uses a model. Whatever must hold for every model goes by this table."""

from typing import Final

from agentweb.core.agents import CONTENT_AGENT, SIMULATOR, USER_AGENT
from agentweb.core.scenario import REWRITER

JUDGE: Final = "judge"

MODEL_KEYS: Final = {
    USER_AGENT: "model",
    JUDGE: "judge",
    CONTENT_AGENT: "content_model",
    SIMULATOR: "simulator",
    REWRITER: "rewriter",
}
"""For each role, the config key of its model."""

OTHER_MODEL_KEYS: Final = tuple(key for key in MODEL_KEYS.values() if key != "model")
"""Those that take `none`, or any option of the `model` group."""

CELL_MODEL_KEYS: Final = tuple(key for role, key in MODEL_KEYS.items() if role != JUDGE)
"""Those that may differ from cell to cell. The judge is the whole sweep's."""
