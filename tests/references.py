"""The pages that are generated from the code. `make docs` runs this module, which writes them."""

import json
import re
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from pipeline.config import Settings
from tests.command_line import commands

DOCS = Path(__file__).parents[1] / "docs"
SETTING_ROWS = re.compile(r"(?:^\| `\w+\.\w+` \|.*\n)+", re.MULTILINE)
SHARED_FROM = 3
COMMANDS_HEAD = """\
# Command reference

Every command, as `--help` gives it. `make docs` writes this page from the code. [Usage](usage.md) has examples and
the exit statuses. Options go after the command. These are shared by several:
"""


def setting_rows(model, prefix=""):
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if isinstance(value, BaseModel) and not prefix:
            yield from setting_rows(value, f"{name}.")
        else:
            default = model.model_dump(mode="json")[name]
            shown = "" if default is None else f"`{json.dumps(default)}`"
            yield f"| `{prefix}{name}` | {shown} | {field.description} |\n"


def settings_page():
    """Only its table is generated."""
    before, after = SETTING_ROWS.split((DOCS / "settings.md").read_text(encoding="utf-8"))
    return before + "".join(setting_rows(Settings())) + after


def spelled(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar + "..." * (parameter.nargs == -1)
    names = " / ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or parameter.name.upper()}"


def row(parameter):
    default = "" if isinstance(parameter.default, bool | None) else f" Default: `{parameter.default}`."
    return f"| `{spelled(parameter)}` | {parameter.help}{default} |\n"


def table(rows):
    return "\n| Parameter | Meaning |\n|---|---|\n" + "".join(rows) if rows else ""


def section(name, command, shared):
    synopsis = [spelled(each) if each.required else f"[{spelled(each)}]" for each in command.params]
    own = [row(each) for each in command.params if row(each) not in shared]
    return f"\n## {name}\n\n`tagatlas {name} {' '.join(synopsis)}`\n\n{' '.join(command.help.split())}\n{table(own)}"


def commands_page():
    uses = Counter(row(each) for command in commands().values() for each in command.params)
    shared = [text for text, count in uses.items() if count >= SHARED_FROM]
    return COMMANDS_HEAD + table(shared) + "".join(section(*each, shared) for each in commands().items())


PAGES = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
