from compress.cli import options
from compress.cli.calling import call


def command(model: options.Model, json: options.Json = False) -> None:
    """Show a model's task, labels, precision and sizes."""
    call("inspect", locals(), "show_description")
