"""The currencies and units that may stand beside a number."""

import re

SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"

_SYMBOL = "[$€£¥₹₩₽₺₪₫฿₱₦₴]"
CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|INR|CNY|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"

# Without a space only common units count, since 12A may be a seat.
SUFFIX = (
    rf"[{SPACES}](?:[A-Za-zµμ°][A-Za-złč/²³]{{0,9}}|[%‰℃])|[{SPACES}]?{_SYMBOL}"
    r"|[%‰℃]|°[CF]?|[kmc]?[gm]|lbs?|m[ls]|kWh?"
)
"""What may be a unit after a number. `is_unit` tells whether it is a known one."""

_SIMPLE = (
    r"[kmcµμun]?(?:[gm]|[lL]|mol|Pa|Hz|bar)[²³23]?|[mµμun]s|d[lL]|hPa|[kMG]?Wh?|[km]?V|mA|[kM]J|k?cal|[kKMGT]B"
    r"|lbs?|oz|ft|mi|yd|gal|ha|psi|mph|kph|rpm|pp[mb]|dB|mmHg|sec|min|hrs?|h|days|pcs|t|kr|zł|Kč"
    r"|[%‰℃]|°[CF]?|[Dd]eg ?[CF]?|[Vv]olts?"
)
_UNIT = re.compile(rf"(?:{_SIMPLE}|{CURRENCY})(?:/(?:{_SIMPLE}|s))?")


def is_unit(word: str) -> bool:
    """Tell a unit or a currency from any other word, such as those of `13 Pro`, `200 K` and `20.00 DR`."""
    return _UNIT.fullmatch(word) is not None
