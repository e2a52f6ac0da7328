"""Numbers as people write them."""

import re
import unicodedata

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lcp_mip.core.features import MISSING_NUMBER

_SIGNS = str.maketrans("−–’", "--'")
_CURRENCIES = "$€£¥₹"
_GROUPED = r"[1-9]\d{0,2}(?:[%s ']\d{3})+|[1-9]\d?(?:%s\d\d)+%s\d{3}"  # the second is Indian


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|{_GROUPED % ((thousands,) * 3)})"
    return rf"[-+]?(?:(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"


_MARKS = {"point": (".", ","), "comma": (",", ".")}
_PATTERNS = {name: _pattern(*map(re.escape, marks)) for name, marks in _MARKS.items()}


def number_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """The texts as numbers under each decimal mark; missing where a text is no such number."""
    if _any(texts, "[^ -~]"):
        texts = texts.map(lambda text: unicodedata.normalize("NFKC", text).translate(_SIGNS))
    texts = texts.str.lower()
    if len(units := [unit for unit in _CURRENCIES if _any(texts, re.escape(unit))]) == 1:
        texts = texts.str.replace(f" ?{re.escape(units[0])} ?", "", regex=True)
    if _any(texts, "[-)%]$"):
        texts = texts.str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)
        if texts.str.endswith("%").mean() > 0.5:  # then a bare 5 could mean 5% or 500%
            texts = texts.str.replace(" ?%$", "e-2", regex=True).where(texts.str.endswith("%"), "")
    readings = {}
    for name, (decimal, thousands) in _MARKS.items():
        plain = texts.where(texts.str.fullmatch(_PATTERNS[name]))
        plain = plain.str.replace(f"[{thousands} ']", "", regex=True).str.replace(decimal, ".")
        values = pc.cast(pa.array(plain), pa.float64()).to_numpy(zero_copy_only=False)
        readings[name] = pd.Series(values, texts.index)
    return readings


def plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The quick way, for a column as programs write it; None if it is not one."""
    for batch in (cells[:100], cells):  # a text column shows itself early
        try:
            numbers = pc.cast(batch, pa.float64())
        except pa.ArrowInvalid:
            batch = pc.ascii_trim_whitespace(batch)
            batch = pc.if_else(
                pc.is_in(pc.ascii_lower(batch), pa.array(MISSING_NUMBER)), None, batch
            )
            try:
                numbers = pc.cast(batch, pa.float64())
            except pa.ArrowInvalid:
                return None
    if numbers.null_count or not pc.all(pc.equal(numbers, pc.floor(numbers))).as_py():
        return numbers
    try:
        return pc.cast(batch, pa.int64())
    except pa.ArrowInvalid:
        return numbers


def _any(texts: pd.Series, pattern: str) -> bool:
    return bool(texts.str.contains(pattern).any())
