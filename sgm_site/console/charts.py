from collections.abc import Mapping
from datetime import date
from typing import Any


def bar_chart(counts: Mapping[date, int]) -> dict[str, Any]:
    """What `parts/bars.html` draws."""
    peak = max(counts.values())
    bars = [{"day": day, "count": count, "percent": percent(count, peak)} for day, count in counts.items()]
    return {"total": sum(counts.values()), "peak": peak, "bars": bars}


def percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0
