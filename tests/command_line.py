"""The commands and their parameters, as the real command line defines them."""

import typer

from pipeline.cli.commands import app

EXAMPLES = {"DAY": "2026-03-01", "TABLE": "photos", "OUT": "out.csv"}


def commands(group=None, prefix=""):
    """By full name, such as `evaluate flickr`."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        found |= commands(command, f"{prefix}{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found


def least_arguments(name):
    """The command with a value for each required parameter."""
    words = name.split()
    for parameter in commands()[name].params:
        if parameter.required:
            option = parameter.opts[:1] if parameter.param_type_name == "option" else []
            words += [*option, EXAMPLES.get(parameter.metavar, "select")]
    return words
