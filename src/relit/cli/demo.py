"""The `demo` command."""

from pathlib import Path

from relit.cli import options
from relit.cli.output import say


def demo(output: options.Output = Path("relit-demo.png")) -> None:
    """Enrol two sample portraits and draw what is compared."""
    from relit.workflows.demo import run_demo

    say("Enrolling two public-domain portraits. The first run compiles for a while.", err=True)
    for shown, result in run_demo(output):
        say(f"Render of {shown} as {result.subject}: {result}")
    say("The probes are renders of the enrolled faces, so this shows the steps, not the accuracy.")
    say(f"Wrote {output}")
