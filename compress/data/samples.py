"""Text that is ours, for when there is no data, and so that a bundle never quotes the user's."""

from importlib.resources import files

from compress.data.examples import Examples


def own_sentences() -> Examples:
    return Examples(list(files("compress.data").joinpath("sentences.txt").read_text(encoding="utf-8").splitlines()))
