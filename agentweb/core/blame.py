"""Whose fault a failure is, decided alike for every framework, function and command.

An error's wording is read only where it is a program's own. What a provider's refusals mean is the gateway's.
"""

import errno
import re
import signal
import subprocess
import traceback
from collections.abc import Iterator
from pathlib import Path

from agentweb.core.agents import SIMULATOR
from agentweb.core.errors import AgentError, FilteredError, InfraError, LimitError, describe
from agentweb.core.interfaces import Framework, OwnAgent
from agentweb.core.redaction import redacted
from agentweb.core.span_data import AgentData
from agentweb.core.trace import Episode, Outcome, Span, Trace

BUSY_STATUSES = (429, 502, 503, 504)
"""With these a site says nothing of the request. Any other status is the agent's to deal with."""
NOT_MY_FAULT = 75
"""The exit status that sysexits.h calls a temporary failure."""

_OUR_CODE = Path(__file__).parent.parent
_LONGEST_TRACEBACK = 8000
_LAST_LINES = 25

_FROM_OUTSIDE = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGXFSZ)
_NOT_RUN = (126, 127)
_BAD_REQUEST = (400, 413, 422)
# By name, since the agent may use any client: the built-in ones, httpx, requests, aiohttp, urllib, or an SDK.
_UNREACHED = {"ConnectionError", "TimeoutError", "Timeout", "TransportError", "ClientConnectionError", "URLError"}
_UNREACHED |= {"APIConnectionError"}

FULL_DISK = re.compile(
    r"no space left on device|\b(ENOSPC|EDQUOT)\b|disk quota exceeded|or disk is full|\[Errno 27\]", re.I
)
_BUSY = "|".join(map(str, BUSY_STATUSES))
BUSY_SITE = re.compile(
    rf"(HTTP Error|status( code)?:?|returned error:|Error code:) ({_BUSY})\b|\b({_BUSY}) (Client|Server) Error"
    rf"|\b({_BUSY}),? (message=')?(Too Many Requests|Bad Gateway|Service Unavailable|Gateway Time)"
)
NO_BROWSER = re.compile(
    r"BrowserType\.(launch|connect)|Executable doesn't exist|(failed|unable) to (launch|start) (the )?(browser|chrom)"
    r"|(browser|chrom\w+) (has )?(failed to|did not) (start|launch)|session not created|could not find (the )?chrom",
    re.I,
)
_NOT_SET_UP = re.compile(
    r"ModuleNotFoundError|ImportError|No module named|can't open file|Cannot find (module|package)|^SyntaxError"
    r"|APIConnectionError|AuthenticationError|[Cc]onnection ?[Rr]efused|ECONNREFUSED|ERR_CONNECTION_REFUSED"
    r"|ConnectError|ClientConnectorError|Failed to connect to|Temporary failure in name resolution|EAI_AGAIN",
    re.M,
)
WRONG_THREAD = re.compile(r"can only be used in that same thread|cannot switch to a different thread", re.I)
"""In the words of SQLite and of Playwright's blocking API. It is agentweb that chooses a function's thread."""
_TIMED_OUT = re.compile(r"time(d)? ?out", re.I)


def outcome_of(answer: str, failure: BaseException | None) -> Outcome:
    if failure is None:
        return "answered" if answer.strip() else "no_answer"
    if isinstance(failure, LimitError):
        return "limit"
    if isinstance(failure, AgentError):
        return "agent_error"
    if isinstance(failure, FilteredError):
        return "filtered"
    return "infra_error"


def blamed(
    error: BaseException, framework: Framework | OwnAgent, agent: Span[AgentData], trace: Trace
) -> AgentError | InfraError:
    """What it means that an agent's loop has raised. Its traceback goes into the agent's span.

    A loop that fails over what the model wrote is scored, and so is a user's own loop that fails by itself. But if a
    built-in one fails in agentweb's code, or before the model has written anything, the fault is our adapter's.
    """
    agent.data["traceback"] = redacted("".join(traceback.format_exception(error)))[-_LONGEST_TRACEBACK:]
    if isinstance(error, AgentError):
        return LimitError(str(error)) if isinstance(error, LimitError) else AgentError(str(error))
    if isinstance(framework, OwnAgent) and _is_a_services_fault(error):
        return trace.fail(InfraError(f"a service behind the agent failed: {describe(error)}"))
    if is_an_outage(error):
        return trace.fail(InfraError(f"the agent could not do its work: {describe(error)}"))
    if isinstance(framework, OwnAgent) or not framework.is_built_in:
        return AgentError(describe(error))

    asked = [span.data for span in trace.spans if span.kind == "model" and span.parent == agent.id]
    model_wrote = any("reply" in call or call["calls"] for call in asked)  # a server may have rejected its call
    if model_wrote and not _began_in_our_code(error):
        return AgentError(describe(error))
    return trace.fail(InfraError(f"the {type(framework).__name__} adapter failed: {describe(error)}"))


def blamed_for_exit(status: int, output: str, *, has_called_a_model: bool) -> AgentError | InfraError:
    """What it means that a command has ended with a status other than 0. `output` is its standard error."""
    last_words = f": {_error_line(output)}" if output else ""
    ending = _ending_signal(status)
    if ending:
        hint = ", perhaps for want of memory" if ending == signal.SIGKILL else ""
        return InfraError(f"the command was killed by {ending.name}{hint}{last_words}")
    last_lines = "\n".join(output.splitlines()[-_LAST_LINES:])
    if status == NOT_MY_FAULT or FULL_DISK.search(last_lines) or BUSY_SITE.search(last_words):
        return InfraError(f"the command could not do its work, and exited with status {status}{last_words}")
    if not has_called_a_model and (status in _NOT_RUN or _NOT_SET_UP.search(output) or NO_BROWSER.search(output)):
        return InfraError(f"the command could not begin its work{last_words}")
    return AgentError(f"the command exited with status {status}{last_words}")


def gateways_fault(failure: str, unserved: str | None, *, has_undelivered_replies: bool) -> InfraError | None:
    """If it is our listener that a program failed over. `unserved` is the last request that got a 404."""
    if unserved and unserved in failure:
        return InfraError(f"the agent needs {unserved}, which the gateway does not serve")
    if has_undelivered_replies and _TIMED_OUT.search(failure):
        return InfraError(f"the agent's client gave up while the gateway waited for the model: {failure}")
    return None


def is_an_outage(error: BaseException) -> bool:
    """Whether a user's code met a full disk, a busy site, a server that is down, a signal or the wrong thread."""
    for cause in _causes(error):
        match cause:
            case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG | errno.ECONNREFUSED):
                return True
            case SystemExit(code=int(status)) | subprocess.CalledProcessError(returncode=status):
                if status == NOT_MY_FAULT or (status != -1 and _ending_signal(status)):
                    return True
        if _http_status(cause) in BUSY_STATUSES or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL":
            return True
    return bool(WRONG_THREAD.search(describe(error)))


def failed_before_its_first_call(episode: Episode) -> bool:
    """Such a program is not set up, if it is one that calls a model at all. Only its other episodes can tell."""
    runs = [span.data for span in episode.of_kind("agent") if "through_gateway" in span.data]
    has_crashed = any(run.get("exit_status", 1) for run in runs)  # a function has none
    return episode.outcome == "agent_error" and has_crashed and not has_called_a_model(episode)


def has_called_a_model(episode: Episode) -> bool:
    return any(span.data["role"] != SIMULATOR for span in episode.of_kind("model"))


def _ending_signal(status: int) -> signal.Signals | None:
    """One that came from outside. A shell reports it as 128 more than its number, and Python as its negative."""
    return next((sent for sent in _FROM_OUTSIDE if status in (128 + sent, -sent)), None)


def _error_line(output: str) -> str:
    """Python ends with its error, while Node follows it with a stack and its own version."""
    lines = output.splitlines()
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return (errors or lines)[-1].strip()[:500]


def _is_a_services_fault(error: BaseException) -> bool:
    """Whether a server or a browser was not reached, or a server failed a request that was in order."""
    for cause in _causes(error):
        status = _http_status(cause)
        if status:
            return status not in _BAD_REQUEST
        if any(kind.__name__ in _UNREACHED for kind in type(cause).__mro__):
            return True
    said = describe(error)
    return bool(NO_BROWSER.search(said)) or "ERR_CONNECTION_REFUSED" in said


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and all that it wraps, outermost first. Frameworks wrap their clients' errors."""
    causes = [error]
    for cause in causes:
        yield cause
        members = cause.exceptions if isinstance(cause, ExceptionGroup) else ()
        causes += [inner for inner in (cause.__cause__, cause.__context__, *members) if inner and inner not in causes]


def _http_status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def _began_in_our_code(error: BaseException) -> bool:
    first = _first_cause(error)
    frames = [frame for frame, _ in traceback.walk_tb(first.__traceback__)]
    if isinstance(first, AgentError) or not frames:
        return False
    return Path(frames[-1].f_code.co_filename).is_relative_to(_OUR_CODE)


def _first_cause(error: BaseException) -> BaseException:
    """Frameworks wrap what they catch. CrewAI raises an error from itself, so the chain may be a circle."""
    seen = {id(error)}
    while True:
        cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
        if cause is None or id(cause) in seen:
            return error
        seen.add(id(cause))
        error = cause
