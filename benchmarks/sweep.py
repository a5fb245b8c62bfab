"""Printing the sweep: CPU seconds of each piece of work on each shape of table."""

import resource

from shapes import SHAPES


def cpu_seconds(work):
    """Of this process and the children that it waited for, which other load hardly changes."""

    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    work()
    return used() - before


def show_header(title):
    print(f"| {title} | {' | '.join(SHAPES)} |\n|---|{'--:|' * len(SHAPES)}")


def show_row(name, cells):
    """A cell is seconds, or a word such as `refused`."""
    texts = (c if isinstance(c, str) else f"{float(f'{c:.2g}'):g}" for c in cells)
    print(f"| {name} | {' | '.join(texts)} |")
