from json import dumps
from typing import Annotated

from typer import Argument, Option

import compress
from compress.cli import options


def command(
    model: options.Model,
    inputs: Annotated[list[str], Argument(help="The texts to answer.")],
    pair: Annotated[str | None, Option(help="A second text, to go with each input.")] = None,
    top_k: Annotated[int | None, Option(help="Give this many labels for each input.")] = None,
    json: options.Json = False,
) -> None:
    """Answer some texts, one to a line."""
    answers = compress.predict(model, [text if pair is None else (text, pair) for text in inputs], top_k=top_k)
    if json:
        print(dumps(answers, indent=2))
        return
    for ranked in answers if top_k else ([answer] for answer in answers):
        cells = [f"{answer['label']}\t{answer['score']:.4f}" for answer in ranked]
        print("\t".join(cells + ["(input was cut)"] * ("truncated" in ranked[0])))
