"""Finds which column holds what."""

import re
from collections.abc import Sequence

from sessgnn.data.options import ReadOptions
from sessgnn.errors import SessgnnError

HEADER_ROWS = 50
"""How far down a header is looked for."""

# In order of preference, as plain_name spells them.
_USUAL = {
    "session": "sessionid session sessionkey usersession gasessionid domainsessionid "
    "sessid sid visitid visit",
    # Where a tool has a device's id too, its user_id is filled only after a login.
    "user": "userpseudoid anonymousid domainuserid fullvisitorid "
    "userid user visitorid visitor customerid customer clientid uid",
    "item": "itemid item productid product skuid sku productsku aid articleid movieid trackid iid",
    "time": "timestamp eventtimestamp eventtime actiontime derivedtstamp datetime ts time "
    "createdat eventdate date",
    "order": "timeframe hitnumber step seq order",
    "event": "eventtype event eventname actiontype action behavior type",
}


def plain_name(name: str) -> str:
    """Without letter case, spaces, punctuation or RecBole's ``:type``."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def count_known(names: Sequence[str], options: ReadOptions) -> int:
    """How many roles these names would fill: how much they look like a header."""
    return sum(bool(matching_columns(role, names, options)) for role in _USUAL)


def find_columns(label: str, names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """The index of each role's column. Has ``item``, and ``session`` or ``user`` or both. A user
    column that does not decide the sessions is the ``login``."""
    listing = f"Its columns are: {', '.join(repr(name[:40]) for name in names[:30])}."
    named = [role for role in _USUAL if getattr(options, f"{role}_col")]
    found: dict[str, int] = {}
    for role in dict.fromkeys([*named, *_USUAL]):  # A named column is not free for another role.
        indices = [p for p in matching_columns(role, names, options) if p not in found.values()]
        if len(indices) > 1:
            raise SessgnnError(
                f"{label} has more than one column like {names[indices[0]]!r}. Rename one, or give "
                f"the exact name in data.{role}_col."
            )
        if indices:
            found[role] = indices[0]
        elif role in named:
            wanted = getattr(options, f"{role}_col")
            raise SessgnnError(f"{label} has no column {wanted!r} for data.{role}_col. {listing}")

    # Given both, the one that the user named decides; else sessions do.
    if "user" in named and "session" not in named:
        found.pop("session", None)
    elif "user" in found and "user" not in named and "session" in found:
        found["login"] = found.pop("user")

    fix = "If it has no header, list the names in data.columns."
    if "item" not in found:
        raise SessgnnError(f"{label}: no item column found. Set data.item_col. {listing} {fix}")
    if "session" not in found and "user" not in found:
        raise SessgnnError(
            f"{label}: no session column found. Set data.session_col, or data.user_col to cut "
            f"each user's clicks into sessions. {listing}"
        )
    if options.events and "event" not in found:
        raise SessgnnError(f"{label}: data.events needs a column; set data.event_col. {listing}")
    return found


def usual_columns(role: str, names: Sequence[str]) -> list[int]:
    """All with a usual name for that role, in order of preference."""
    plain = [plain_name(name) for name in names]
    return [plain.index(choice) for choice in _USUAL[role].split() if choice in plain]


def matching_columns(role: str, names: Sequence[str], options: ReadOptions) -> list[int]:
    wanted = getattr(options, f"{role}_col")
    if wanted is False:
        return []
    if exact := [index for index, name in enumerate(names) if name == wanted]:
        return exact
    plain = [plain_name(name) for name in names]
    for choice in [plain_name(wanted)] if wanted else _USUAL[role].split():
        if choice in plain:
            return [index for index, name in enumerate(plain) if name == choice]
    return []
