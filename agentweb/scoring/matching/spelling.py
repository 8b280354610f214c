"""Taking out of a text the differences that change no answer: markup, width, case and accents."""

import re
import unicodedata
from functools import lru_cache

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‐‑‒–−﹣", "-")
    | dict.fromkeys("‘’ʼ`´", "'")
    | dict.fromkeys("、،", ",")
    | dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\ufeff\u00ad\u0640", "")
    | {"⁄": "/", "٫": ".", "٬": ",", "٪": "%", "؟": "?", "。": ". ", "।": ". ", "≤": "<=", "≥": ">="}
)
_MARKUP = [
    (re.compile(pattern, re.M), replacement)
    for pattern, replacement in (
        (r"\x1b\[[\d;]*m", ""),  # a terminal's colours
        (r"~~[^~\n]{1,200}~~|<(del|s)>[^<]{1,200}</\1>", ""),  # what is struck out
        (r"<<[^<>\n]*>>", ""),  # GSM8K's notes for a calculator
        (r"</?(?:b|i|em|strong|p|span|code)>|\*\*|__", ""),
        (r"\[([^\[\]\n]*)\]\(https?://[^\s)]*\)", r"\1"),
        (r"(?<=[^\s\[\],])(?:\[\^?\d{1,2}\^?\])+|(?<=\w) \[\d{1,2}\](?=[.,\[])", ""),  # citations
        (r"(?:(?<=\n)[ \t]*\d{1,2}[.)]|\A1[.)](?=.*\n\s*2[.)])|^[ \t]*[-*•])[ \t]+(?=\S)", "• "),
        (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r" \1/\2"),
        (r"- (?= ?\d+/\d)(?<![\w)] - )(?<![\w)]- )", "-"),
        (r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1"),
        (r"\\(?:left|right)\b|\\[()\[\]!,]|\\(?=[$%])|\^\{?\\circ\}?", ""),
        (r"\\(?:times|cdot)\b", "×"),
        (r"(?<=\d)(?<!\b0) ?[x×] ?(?=\d)", " × "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\{,\}", ","),
        (r"(?i)\bcannot\b|\bcan't\b", "can not"),
        (r"(?i)n't\b", " not"),
    )
]
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\ufe0f]")
"""Those that writers leave out. The vowel signs of Indic scripts, and the voicing marks of kana, make another word."""
_LETTERS = str.maketrans({"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ى": "ي", "ة": "ه"})


def tidied(text: str) -> str:
    """With plain punctuation and digits, and no Markdown, HTML or LaTeX. It keeps its case and its lines."""
    text = plain_characters(text).replace("&", " and ")
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    return text.strip()


def plain_characters(text: str) -> str:
    if not text.isascii():
        text = re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text)  # or 1½ would become 11/2
        text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda raised: f"^{raised[0].translate(_SUPERSCRIPTS)}", text)
        text = unicodedata.normalize("NFKC", text.replace("´", "'"))
        text = re.sub(r"[^\D0-9]", lambda digit: str(unicodedata.decimal(digit[0])), text)
        text = re.sub(r"(?<!\d)(\d{1,8})万(\d{1,4})(?![\d千])", lambda both: both[1] + both[2].zfill(4), text)
    return text.translate(_PUNCTUATION)


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """Without case or accents."""
    if word.isascii():
        return word.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold())).translate(_LETTERS)


def bare(text: str) -> str:
    """A whole answer without the spacing, quotation marks and full stop around it."""
    whole = " ".join(folded(tidied(text)).split())
    return whole.strip(" .!,;:*\"'“”„«»《》「」『』") or whole
