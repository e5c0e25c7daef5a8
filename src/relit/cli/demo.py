"""The `demo` command."""

from pathlib import Path

from relit.cli import options
from relit.cli.output import say


def demo(output: options.Output = Path("relit-demo.png")) -> None:
    """Verify hard probes of two sample portraits, beside a plain embedding."""
    from relit.workflows.demo import run_demo

    say("Enrolling two public-domain portraits. The first run compiles for a while.", err=True)
    for trial in run_demo(output):
        say(trial.caption)
    say("The probes are small, dark, side-lit renders of the enrolled faces, and so no benchmark.")
    say(f"Wrote {output}")
