"""Other stores' spellings of filters. Taken as the names of fields, they would silently match nothing."""

import re
from typing import Any

from rest_framework.exceptions import ValidationError

from memories.storage.where import OPERATORS

_JOINING = {
    'All conditions must hold, so put them in one object: {"a": 1, "b": 2}.': "and andall must",
    'For any of several values, write {"a": {"$in": [1, 2]}}. For any of several fields, recall once for each.': (
        "or orall should"
    ),
    'To leave out a value, write {"a": {"$ne": 1}}.': "not nor mustnot",
}
_COMPARING = {
    "Write $eq.": "eq equal equals equalto = == ===",
    "Write $ne.": "ne neq not notequal notequals notequalto != !== <>",
    "Write $gt.": "gt greaterthan >",
    "Write $gte.": "gte ge greaterthanequal greaterthanorequal greaterthanorequals >=",
    "Write $lt.": "lt lessthan <",
    "Write $lte.": "lte le lessthanequal lessthanorequal lessthanorequals <=",
    "Write $in.": "in anyof oneof",
    "Write $exists.": "exists isnull",
    "Write $gte and $lte.": "between",
    "Write $ne for one value, or $in with the values that you want.": "nin notin",
    "Values compare whole: write $eq or $in, or use the query or tags.": (
        "contains icontains notcontains containsany containsall listcontains stringcontains includes has hassome "
        "hasevery like ilike regex startswith endswith"
    ),
}
_JOINS, _COMPARISONS = (
    {spelling: advice for advice, spellings in table.items() for spelling in spellings.split()}
    for table in (_JOINING, _COMPARING)
)
_ADVICE = _COMPARISONS | _JOINS
_PARTS_OF_A_CLAUSE = {"field", "key", "path", "conditions", "filters", "operands"}
_SUFFIX = re.compile(r"(?:(?<=.__)\w{2,11}|(?<=[\w ])[<=>!]{1,2})$")  # priority__gte, priority >=
_KNOWN = f'A condition is like {{"priority": {{"$gte": 2}}}}, and the operators are {", ".join(OPERATORS)}.'
_AS_A_FIELD = r'For a field that really has such a name, put a backslash before the name, as in "\\gte".'


def advice_on(operator: str) -> str:
    return " ".join(filter(None, ["Unknown operator.", _ADVICE.get(_plain(operator)), _KNOWN, _AS_A_FIELD]))


def refuse_foreign_operators(wanted: dict[str, Any], is_nested: bool) -> None:
    """Only where one would stand, so {"in": "Bern"} and {"door": {"in": 1, "out": 2}} are about fields."""
    fields = {name: value for name, value in wanted.items() if not name.startswith("$")}
    only_comparisons = all(_plain(name) in _COMPARISONS for name in fields)
    for name, value in fields.items():
        word, suffix = _plain(name), not name.startswith("\\") and _SUFFIX.search(name)
        has_parts = isinstance(value, list) or (isinstance(value, dict) and (is_nested or not _is_test(value)))
        may_compare = only_comparisons if is_nested else has_parts and isinstance(value, dict)
        if (has_parts and word in _JOINS) or (may_compare and word in _COMPARISONS):
            operator = name
        elif suffix and suffix[0] in _COMPARISONS:
            operator = suffix[0]
        elif name in ("op", "operator", "type") and fields.keys() & _PARTS_OF_A_CLAUSE and _plain(value) in _ADVICE:
            operator = value  # {"field": "priority", "operator": ">=", "value": 2}
        else:
            continue
        raise ValidationError(advice_on(operator))


def _is_test(value: dict[str, Any]) -> bool:
    return all(name.startswith("$") for name in value)


def _plain(name: Any) -> str:
    return re.sub("[$_ -]", "", name).lower() if isinstance(name, str) else ""
