from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    name: Annotated[str | None, Argument(help="The recipe to copy. Without one, they are listed.")] = None,
    out: Annotated[Path, Option(help="The folder to copy it and its sample data into.")] = Path(),
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of recipes.")] = False,
) -> None:
    """List the shipped recipes, or copy one."""
    from compress import recipe

    if schema:
        print(recipe.schema(), end="")
    elif name is not None:
        print(recipe.copy_recipe(name.removesuffix(".yaml"), out))
    else:
        for shipped, path in recipe.shipped_recipes().items():
            print(f"{shipped:<16}{recipe.read_fields(path)['description']}")
