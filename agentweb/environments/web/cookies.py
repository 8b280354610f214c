"""Stand-ins for cookies, so that a recording holds no session that anyone could take over.

Agents and the browser see only the stand-ins, when recording as when replaying. The real values stay in a worker's
memory, and go back out with its requests.
"""

import hashlib
import re
from dataclasses import replace

from agentweb.core.redaction import SHORTEST, is_plain_words
from agentweb.environments.web.page import Page

_STAND_IN = re.compile(r"recorded-[0-9a-f]{16}")
_COOKIE = re.compile(r"""^\s*([^=;\s]+)\s*=\s*"?([^;\n"]*)""", re.M)


class Cookies:
    def __init__(self) -> None:
        self._real: dict[str, str] = {}
        """By stand-in."""

    def hidden(self, page: Page) -> Page:
        """A live reply, with stand-ins."""
        for value in _set_by(page).values():
            if len(value) >= SHORTEST:  # a shorter one is a setting, which the page's scripts may read
                self._real[f"recorded-{hashlib.sha256(value.encode()).hexdigest()[:16]}"] = value

        headers, body, url = dict(page.headers), page.body, page.url
        for stand_in, value in sorted(self._real.items(), key=lambda item: -len(item[1])):
            if "set-cookie" in headers:
                headers["set-cookie"] = re.sub(
                    rf'(?<=[="]){re.escape(value)}(?=$|[;\n"])', stand_in, headers["set-cookie"]
                )
            if not is_plain_words(value):  # pages repeat one, as in a form's token
                headers = {name: text.replace(value, stand_in) for name, text in headers.items()}
                body, url = body.replace(value.encode(), stand_in.encode()), url.replace(value, stand_in)
        return replace(page, url=url, headers=headers, body=body)

    def stand_for(self, recorded: Page, live: Page) -> None:
        """From now on the stand-ins that a recorded page sets go out as the cookies of its live twin."""
        real = _set_by(live)
        for name, stand_in in _set_by(recorded).items():
            if _STAND_IN.fullmatch(stand_in):
                self._real[stand_in] = real.get(name) or stand_in

    def lacks(self, page: Page) -> bool:
        """Whether a recorded page sets a cookie that another worker or run was given."""
        return any(_STAND_IN.fullmatch(value) and value not in self._real for value in _set_by(page).values())

    def revealed(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: self._real.get(found[0], found[0]), text)


def _set_by(page: Page) -> dict[str, str]:
    return {name: value.strip() for name, value in _COOKIE.findall(page.headers.get("set-cookie", ""))}
