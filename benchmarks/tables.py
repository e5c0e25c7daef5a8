"""Results as Markdown tables."""

Rows = dict[str, dict[str, float | str]]
"""Cells by row and column. A number is a share, and is shown in percent."""


def print_table(title: str, rows: Rows) -> None:
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        cells = (row.get(column, "") for column in columns)
        text = (cell if isinstance(cell, str) else f"{100 * cell:.1f}" for cell in cells)
        print(f"| {name} | {' | '.join(text)} |", flush=True)
