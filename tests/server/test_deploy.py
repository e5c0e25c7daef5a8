"""The commands in `deploy` are ones that relit takes, and they leave nothing to compile."""

import json
import re
import shlex
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher
from typer.main import get_command

from relit.cli import app

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_relit_takes_every_command_in_the_unit_and_the_dockerfile():
    unit, image = ((DEPLOY / name).read_text() for name in ("relit.service", "Dockerfile"))
    lines = re.findall(r"(?m)^(?:Exec\w+=/usr/bin/env|RUN \S+) relit (.*)", unit + image)
    commands = [shlex.split(line.replace("$OPTIONS", "")) for line in lines]
    commands.append(json.loads(re.search(r"ENTRYPOINT (.*)", image)[1])[1:])
    assert sorted(name for name, *_ in commands) == ["models", "models", "serve", "serve"]
    for name, *arguments in commands:
        given = get_command(app).commands[name].make_context(name, arguments).params
        assert given.get("compile_now") or not given["behind_proxy"]


def test_after_compiling_a_door_s_work_compiles_nothing(cli, gallery, photos, renders):
    def compiled():
        modules = [each for name, each in sys.modules.items() if name.startswith("relit.")]
        kernels = [x for each in modules for x in vars(each).values() if isinstance(x, Dispatcher)]
        return {(each.__name__, types) for each in kernels for types in each.signatures}

    assert cli("models", "--compile").status == 0
    before = compiled()
    assert gallery.identify(renders["grace"]).subject == "grace"
    gallery.explain("grace", photos["both"], face=1)
    gallery.verify("grace", photos["grace"], renders["grace"], live=True)
    gallery.enroll("grace", photos["grace"], replace=True)
    assert before and compiled() == before
