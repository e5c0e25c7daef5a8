"""Progress of long work, on standard error."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def tracked[Item](
    items: Iterable[Item], label: str, *, total: int, done: int = 0
) -> Iterator[Item]:
    """Show a bar on a terminal, and a line for each tenth in a log."""
    console = Console(stderr=True, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    live = console.is_terminal
    with Progress(*columns, console=console, disable=not live, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, completed=done)
        for count, item in enumerate(items, done + 1):
            yield item
            bar.advance(task)
            if not live and count * 10 // total > (count - 1) * 10 // total:
                console.print(f"{label}: {count:,} of {total:,}")
