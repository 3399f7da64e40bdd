"""What a list's columns are called, in its file and in its results."""

from collections.abc import Iterable


def column_labels(header: Iterable[str]) -> list[str]:
    """The headings, where a blank or repeated one gets its column's number: `Note (4)`."""
    labels: dict[str, None] = {}
    for number, heading in enumerate(header, 1):
        label = heading
        while not label or label in labels:
            label = f"{label or 'Column'} ({number})"
        labels[label] = None
    return list(labels)
