"""Text that is ours, for when there is no data, and so that a bundle never quotes the user's."""

from importlib.resources import files


def own_sentences() -> list[str]:
    return files("compress.data").joinpath("sentences.txt").read_text(encoding="utf-8").splitlines()


def own_passages(sentences: int) -> list[tuple[str, str]]:
    """Return pairs of a few words to look for and a passage. Every other passage holds those words."""
    lines = own_sentences()
    passages = [" ".join(lines[(start + n) % len(lines)] for n in range(sentences)) for start in range(len(lines))]
    return [(" ".join(line.split()[:5]) + "?", passages[at - at % 2 * sentences]) for at, line in enumerate(lines)]
