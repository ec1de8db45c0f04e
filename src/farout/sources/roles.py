"""What a column's name says about its use."""

import re
from collections.abc import Iterable


def _set(names: str) -> frozenset[str]:
    """Split a list of words."""
    return frozenset(names.split())


_ID_WORDS = _set("id uuid guid identifier rowid")
"""These mark an id anywhere in a name."""
_NUMBER_WORDS = _set("no nr num nbr number")
_ID_ENDINGS = _set("ids key pk fk sk code cd ref reference serial rownames idx")
_STANDARD_IDS = _set(
    "sku ean upc isbn issn gtin iban imei vin cusip isin sedol permno gvkey cik duns ein npi naics sic nace "
    "apn bbl pin tract puma cbsa msa fip seqn psu"
)
_ENTITIES = _set(
    "user customer client member employee patient person subject student household family order invoice "
    "ticket account session flight case obs product item stock store branch firm company vendor supplier "
    "industry school college parcel plot site station sensor device country state county district "
    "municipality commune region ward precinct cluster row index version"
)
"""Whole numbers under such a name say which one, not how many."""
_QUANTIFIERS = _set("total tot avg average mean median max min maximum minimum sum cumulative estimated")
_JOINED_ID = re.compile(r"\w+(?:id|code|nummer|nr|number)|id(?:no|nr|num)")
_WORD_IN_ID = re.compile(
    r"aid|bid|mid|kid|lid|did|inr|snr|\w*(?:paid|medicaid|finaid|acid|fluid|liquid|solid|lipid|valid|void|"
    r"covid|rapid|humid|hybrid|grid|thyroid|steroid|opioid|noid|loid|aphid|squid)"
)
"""Ordinary words that end as an id's name does."""
_CONTACTS = ("zip", "zipcode", "postcode", "pincode", "postal", "plz", "fips", "phone", "fax", "ssn")
_SIZES = _set("price fare cost count distance duration weight height length age speed")
_QUANTITIES = _SIZES | _set(
    "amount value total sales revenue profit income balance fee tax rate quantity qty units volume "
    "temperature temp"
)
_LATITUDES, _LONGITUDES = _set("lat latitude northing"), _set("lon long lng longitude easting")


def words(name: str) -> list[str]:
    """Split a name: `CustomerID`, `customer_id` and `Customer Id` all give customer, id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def _stems(name: str) -> list[str]:
    """Return a name's words, with `id2` read as `id` and `zip5` as `zip`. `no2` stays a gas."""
    return [
        re.sub(r"(?:(?<=id)|(?<=zip)|(?<=code)|(?<=phone))\d+$", "", word) for word in words(name) or [""]
    ]


def names_an_identifier(name: str) -> bool:
    """Tell an id by its name. `order_no` is one, but `no_of_orders` and `Total Number` are not."""
    stems = _stems(name)
    first, last = stems[0], stems[-1]
    if not _QUANTIFIERS.isdisjoint(stems) or "per" in stems or "count" in stems:
        return last == "id"
    if re.search(r"\w ?#\s*$", name) or not _ID_WORDS.isdisjoint(stems):
        return True
    if len(stems) == 1 and {last, last.removesuffix("no"), last.removesuffix("num")} & _ENTITIES:
        return True
    joined = _JOINED_ID.fullmatch(last) and not _WORD_IN_ID.fullmatch(last)
    return bool(joined) or last in _NUMBER_WORDS | _ID_ENDINGS | _STANDARD_IDS or first in ("cod", "codigo")


def names_a_postcode(name: str) -> bool:
    """Tell a postcode, an area's code or a telephone number by its name."""
    stems = _stems(name)
    if stems[-1] == "code":
        return not set(stems).isdisjoint((*_CONTACTS, "post"))
    return stems[-1] in (*_CONTACTS, "telephone") or stems[-1].endswith("fips")


def names_a_coordinate(name: str, columns: Iterable[str]) -> bool:
    """Tell a coordinate by its name. `long` and `lat_deg` count only if `columns` has the other one too."""
    stems = set(_stems(name))
    if stems & {"latitude", "longitude", "coord", "coordinate"} or _stems(name)[-1] in ("lat", "lon", "lng"):
        return True
    if stems.isdisjoint(_LATITUDES | _LONGITUDES):
        return False
    others = {stem for column in columns for stem in _stems(column)}
    return bool(others & _LATITUDES and others & _LONGITUDES)


def names_a_size(name: str) -> bool:
    """Tell by its name something that cannot be negative, unlike a temperature that has not been so far."""
    return (words(name) or [""])[-1] in _SIZES


def names_a_quantity(name: str) -> bool:
    """Tell by its name something that is measured or counted, as opposed to a code."""
    return not _QUANTITIES.isdisjoint(words(name)) and not names_an_identifier(name)
