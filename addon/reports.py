"""Statistics as text: for the terminal, for programs and for spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# All that starts with no letter, then truth values, and dates such as "May 5"
_NOT_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d",
    re.IGNORECASE,
)


def as_json(stats: Mapping[str, Any]) -> str:
    return json.dumps(stats, indent=2) + "\n"


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_csv(records: Iterable[Mapping[str, Any]]) -> str:
    """A row for each record, with columns such as `triangles.total`."""
    rows = [dict(_flattened(record)) for record in records]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def spreadsheet_text(name: str) -> str:
    """Marks as text a name that a spreadsheet might take for a formula, a number or a date."""
    return f"'{name}" if _NOT_TEXT.match(name) else name


def memory_text(size: int) -> str:
    return f"{size / 2**30:.2f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def counted_groups(stats: Mapping[str, Any]) -> list[str]:
    """Points, curve segments and splats only if there are any."""
    analytic = [group for group in ("points", "segments", "splats") if stats[group]["total"]]
    return ["triangles", *analytic, "meshlets", "instances"]


def summary(stats: Mapping[str, Any]) -> str:
    lines = []
    for group in counted_groups(stats):
        counts = stats[group]
        parts = ", ".join(f"{count:,} {key}" for key, count in counts.items() if key != "total")
        lines.append(f"{group:<10} {counts['total']:,}: {parts}")
    times = ", ".join(f"{stage} {ms:,.1f}" for stage, ms in stats["ms"].items())
    lines += [f"{'ms':<10} {times}", f"{'memory':<10} {memory_text(stats['memory_bytes'])}"]
    return "\n".join(lines)
