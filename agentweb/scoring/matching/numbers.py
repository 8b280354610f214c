"""Numbers as people write them, and whether two have one value."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

from agentweb.core.grading import Tolerance


def _table(names: str, first: int, step: int = 1) -> dict[str, int]:
    return {name: first + step * place for place, name in enumerate(names.split())}


_SMALL = _table("zero one two three four five six seven eight nine ten eleven twelve", 0)
_SMALL |= _table("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13)
_SMALL |= _table("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
_SMALL |= _table("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13)
_TENS = _table("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"k": 10**3, "lakh": 10**5, "crore": 10**7, "bn": 10**9, "万": 10**4, "亿": 10**8, "億": 10**8}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}

_UNIT = "|".join(name for name, value in _SMALL.items() if 0 < value < 10 and name != "second")
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{_UNIT}))?|{'|'.join(_SMALL)})\b"
_SCALE = r"(?:dozen|hundred|thousand|million|billion|trillion|lakh|crore)\b"
_PART = rf"(?:{'|'.join(_PARTS)})s?\b"
_DIGITS = r"""
    (?P<whole>\d{1,9}[ ])?(?P<above>\d{1,9})/(?P<below>0*[1-9]\d{0,8})(?![\d/]|\.\d)
  | (?P<european>\d{1,3}(?:\.\d{3})+,\d{1,99}|\d{1,3}(?:\.\d{3}){2,9}(?!\.?\d)
      | (?<![\d.])[1-9]\d{0,2}\.\d{3}(?=[ ]?€)
      | (?<!\d,)(?:\d{1,3}(?:[ ]\d{3})+|\d{1,99}),(?:\d{1,2}|(?<=\b0,)\d{1,99})(?!,?\d))
  | (?P<plain>(?:(?:[1-9]\d{0,2}(?:,\d\d){0,9}(?:,\d{3}){1,33}|[1-9]\d{0,2}(?:[ ']\d{3}){1,33})(?!\d)|\d{1,999})
      (?:\.\d{1,999})?|(?<![\w.)])\.\d{1,999})
    (?:(?:e|[ ]?[×x*][ ]?10\^\{?)(?P<power>[-+]?\d{1,3})\}?(?!\d))?
"""
NUMBER = rf"""
    (?P<bound>[<>]=?[ ]?)?
    (?P<sign>(?<![\w)%\]-])-|\b(?:negative|(?<![\d][ ])minus)[ ])?
    (?:(?P<currency>[$€£¥₹])[ ]?(?P<late_sign>-)?)?
    (?:
        (?:{_DIGITS})(?:st\b|nd\b|rd\b|th\b)?(?P<scale>[ ]?{_SCALE}|k\b|[ ]?bn\b|[万亿億])?
      | \b(?P<parts>(?:{_BELOW_100}[- ]|a[ ](?=half|quarter)){_PART}|half\b)
      | \b(?P<words>(?:{_BELOW_100}|a(?=[ ]{_SCALE}))(?:[- ]{_SCALE}(?:,?[ ](?:and[ ])?{_BELOW_100})?){{0,9}})
        (?:[ ]point(?P<decimals>(?:[ ](?:zero|{_UNIT})\b){{1,20}})|(?P<and_half>[ ]and[ ]a[ ]half\b))?
    )
    (?P<percent>[ ]?(?:%|per[ ]?cent\b))?(?:[ ]?(?P<late_currency>[€£¥₹])(?![ ]?\d))?
"""
"""A verbose pattern that ignores case."""


@dataclass(frozen=True, slots=True)
class Number:
    value: Fraction
    """As written: 15 for 15%."""
    percent: bool = False
    currency: str = ""
    bound: str = ""
    """Such as `<` in `<5`."""
    decimals: int | None = 0
    """How many it was written with. None for a fraction."""

    @classmethod
    def of(cls, found: re.Match[str]) -> "Number":
        """From a match of `NUMBER`."""
        value, decimals = _in_words(found) if found["words"] or found["parts"] else _in_digits(found)
        return cls(
            value=-value if found["sign"] or found["late_sign"] else value,
            percent=bool(found["percent"]),
            currency=_CURRENCIES.get(found["currency"] or found["late_currency"], ""),
            bound=(found["bound"] or "").strip(),
            decimals=decimals,
        )

    @property
    def share(self) -> Fraction:
        """0.15 for 15%."""
        return self.value / 100 if self.percent else self.value

    def equals(self, gold: "Number", tolerance: Tolerance | None = None) -> bool:
        """A percent sign may be left out, so 15 and 0.15 both equal 15%."""
        if self.bound != gold.bound or (self.percent and gold.currency) or (self.currency and gold.percent):
            return False
        readings = {self.value, self.share * 100 if gold.percent else self.share}
        if tolerance:
            return any(tolerance.allows(value, gold.value) for value in readings)
        return gold.value in readings or self._is_rounded(gold) or gold._is_rounded(self)

    def _is_rounded(self, fraction: "Number") -> bool:
        """1/3 has no decimal spelling but a rounded one, so three figures of it will do."""
        if fraction.decimals is not None or not self.decimals or abs(self.value) * 10**self.decimals < 100:
            return False
        exact = fraction.share * 100 if self.percent else fraction.share
        return round(exact, self.decimals) == self.value


def _in_digits(found: re.Match[str]) -> tuple[Fraction, int | None]:
    scale = _SCALES.get((found["scale"] or "").strip().lower(), 1)
    if found["above"]:
        return (int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))) * scale, None
    if found["european"]:
        digits = re.sub("[. ]", "", found["european"]).replace(",", ".")
    else:
        digits = re.sub("[, ']", "", found["plain"])
    return Fraction(f"{digits}e{found['power'] or 0}") * scale, len(digits.partition(".")[2])


def _in_words(found: re.Match[str]) -> tuple[Fraction, int | None]:
    if found["parts"]:
        *count, part = re.findall(r"\w+", found["parts"].casefold())
        return Fraction(_added_up(count) or 1, _PARTS.get(part.removesuffix("s"), 1)), None
    whole = _added_up(re.findall(r"\w+", found["words"].casefold()))
    decimals = "".join(str(_SMALL.get(word, 0)) for word in (found["decimals"] or "").casefold().split())
    if found["and_half"]:
        decimals = "5"
    return Fraction(f"{whole}.{decimals}0"), len(decimals)


def _added_up(words: list[str]) -> int:
    total = group = 0
    for word in words:
        if word not in _SCALES:
            group += _SMALL.get(word) or _TENS.get(word, 0)
        elif _SCALES[word] <= 100:
            group = (group or 1) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    return total + group


def with_digits(reply: str) -> str:
    """A reply that is only "none", "it is free" or a Chinese numeral, in digits. Elsewhere those are no numbers."""
    if re.fullmatch(r"(?i)(none|nothing|nil|([a-z' ]{1,40} )?(?<!not )(?<!n't )free( of charge)?)\W*", reply):
        return "0"
    found = re.fullmatch(r"([零一二两三四五六七八九十百千万]{1,20})[^\W\d]?\W*", reply)
    if not found:
        return reply
    total = digit = 0
    for character in found[1].replace("两", "二"):
        value = int(unicodedata.numeric(character))
        if value < 10:
            digit = value
        elif value < 10_000:
            total, digit = total + (digit or 1) * value, 0
        else:
            total, digit = ((total + digit) or 1) * value, 0
    return str(total + digit)


_UNITS = """
    km kilometer kilometre | m meter metre | cm centimeter centimetre | mm millimeter millimetre | mi mile | yd yard
    | ft foot feet | inch inches | kg kilogram kilo | g gram | mg milligram | ton tonne | pound lb gbp | oz ounce
    | l liter litre | ml milliliter millilitre | gallon gal | ms millisecond | second sec s | minute min | hour hr h
    | day | week | month | year yr | decade | century centuries | dollar usd | euro eur | yen jpy yuan | rupee inr
    | cent | celsius c centigrade | fahrenheit f | kelvin | bc bce | ad ce | mph | kph kmh | am | pm
    | kb kilobyte | mb megabyte | gb gigabyte | tb terabyte | hz hertz | khz kilohertz | mhz megahertz | ghz gigahertz
    | w watt | kw kilowatt | v volt
"""
UNITS = {
    spelling: group.split()[0]
    for group in _UNITS.split("|")
    for name in group.split()
    for spelling in (name, f"{name}s" if len(name) > 1 else name)
}
"""The one name of each way to write a common unit."""
