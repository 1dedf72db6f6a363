from itertools import chain
from json import dumps
from typing import Annotated, Any

from typer import Argument, Option

import compress
from compress.cli import options


def command(
    model: options.Model,
    inputs: Annotated[
        list[str], Argument(help="Texts, or image or sound files. A question or query comes before its contexts.")
    ],
    pair: Annotated[str | None, Option(help="A second text, to go with each input.")] = None,
    top_k: Annotated[
        int | None, Option(help="Give this many answers for each input, or sample among this many tokens.")
    ] = None,
    threshold: Annotated[float | None, Option(help="Give every label that scores above this.")] = None,
    labels: options.Labels = None,
    template: options.Template = None,
    multi_label: Annotated[bool | None, Option("--multi-label", help="Score each of --labels on its own.")] = None,
    handle_impossible_answer: Annotated[
        bool | None, Option("--handle-impossible-answer", help="Let a question have no answer.")
    ] = None,
    prompt_name: Annotated[str | None, Option(help="One of an embedding model's prompts, such as query.")] = None,
    max_new_tokens: options.MaxNewTokens = None,
    num_beams: options.NumBeams = None,
    do_sample: Annotated[bool | None, Option("--do-sample/--no-sample", help="[default: the model's own]")] = None,
    temperature: Annotated[float | None, Option(help="For sampling.")] = None,
    top_p: Annotated[float | None, Option(help="For sampling.")] = None,
    seed: Annotated[int | None, Option(help="For sampling.")] = None,
    repetition_penalty: Annotated[float | None, Option(help="Above 1, it discourages tokens that have been.")] = None,
    chat: Annotated[bool, Option("--chat", help="Send each text as a user's message.")] = False,
    prefix: options.Prefix = None,
    language: options.Language = None,
    translate: options.Translate = None,
    stream: Annotated[bool, Option("--stream", help="Print the text as it is written.")] = False,
    task: options.Task = None,
    json: options.Json = False,
) -> None:
    """Answer some texts, one to a line."""
    arguments: dict[str, Any] = dict(locals(), labels=labels and [label.strip() for label in labels.split(",")])
    arguments["stream"] &= not arguments.pop("json")
    answers = compress.predict(**arguments)
    if arguments["stream"]:
        for piece in (piece for pieces in answers for piece in chain(pieces, "\n")):
            print(piece, end="", flush=True)
        return
    print(dumps(answers, indent=2, default=lambda array: array.tolist()) if json else "\n".join(map(_line, answers)))


def _line(answer: Any) -> str:
    if isinstance(answer, str):
        return answer + "\t(input was cut)" * getattr(answer, "truncated", False)
    if isinstance(answer, list):
        return "\t".join(map(_line, answer))
    if isinstance(answer, dict) and not isinstance(answer.get("score"), float):
        return "\t".join(f"{name} {x.dtype} {list(x.shape)}" for name, x in answer.items())
    if not isinstance(answer, dict):
        return " ".join(f"{value:.6g}" for value in answer)
    words = [
        " ".join(answer[key].split())
        for key in ("label", "word", "entity_group", "answer", "token_str")
        if key in answer
    ]
    corners = map(str, answer.get("box", {}).values())
    return "\t".join([*words, f"{answer['score']:.4f}", *corners, *["(input was cut)"] * ("truncated" in answer)])
