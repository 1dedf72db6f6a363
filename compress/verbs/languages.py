"""What `--languages` does, for each verb that takes it."""

from compress.data.examples import Examples
from compress.errors import InputError
from compress.model.checkpoint import Checkpoint
from compress.progress import log
from compress.pruning.vocabulary import prune_vocabulary, share_respelt
from compress.recipe import Recipe
from compress.tasks import task_of

MOST_RESPELT = 0.05


def for_languages(original: Checkpoint, recipe: Recipe, examples: Examples | None) -> Checkpoint:
    if recipe.languages is None:
        return original
    if "forward" in original.interface.settings:
        raise InputError("--languages renumbers the tokens, and a hand-written module is called with its own ids.")
    task = task_of(original.interface)
    pruned = prune_vocabulary(original, recipe.languages, task.inputs(examples or task.own_examples()))
    before, after = (checkpoint.model.architecture.vocabulary for checkpoint in (original, pruned))
    log.info(f"For {', '.join(recipe.languages)} and the data, {after:,} of {before:,} tokens stay")
    return pruned


def for_languages_if_safe(original: Checkpoint, recipe: Recipe, train: Examples, unseen: Examples) -> Checkpoint:
    """Keep the whole vocabulary if text that played no part in choosing the tokens would miss them."""
    pruned = for_languages(original, recipe, train)
    if pruned is original:
        return original
    share = share_respelt(original, pruned, task_of(original.interface).inputs(unseen))
    if share <= MOST_RESPELT:
        return pruned
    log.warning(f"That would respell {share:.1%} of the judging rows' tokens, so all stay. Is a language missing?")
    return original
