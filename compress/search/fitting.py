"""The search under --max-size or --max-latency: prune until the bundle fits, and train for the rest of the time."""

from collections.abc import Callable

from compress.model.building import block_weights
from compress.model.checkpoint import Checkpoint
from compress.pruning.width import can_narrow
from compress.results import Candidate
from compress.search import goal, plans, rounds
from compress.search.job import Job
from compress.search.judging import Judge
from compress.settings import Prune

# Sizes and timings are predicted, so each aim stays this far inside its limit.
SIZE_MARGIN, LATENCY_MARGIN = 0.99, 0.93
BYTES_PER_WEIGHT = 1.01
NARROWINGS = (1, 2, 3, 4, 6, 8)
# Below this share of the heads and neurons, a narrower state costs less than a further cut. Vectors need their width.
BALANCED_SHARE, VECTOR_SHARE = 0.45, 0.1
# Heads are missed more than neurons, so they keep this power of the share.
HEADS_POWER = 0.6
# The first cut, and the training between its steps, takes this share of the budget.
CUTTING_SHARE = 0.5


def search(job: Job, judge: Judge) -> None:
    state, until = job.state, rounds.begin(job, judge)
    if goal.excess(state.candidates[0], job.recipe) <= 1:
        return
    if len(state.candidates) == 1:
        if (aim := _aim(job, job.teacher, state.candidates[0])) is None:
            job.clock.say("No pruning can reach that limit")
            return
        plans.prune_gradually(job, aim, CUTTING_SHARE * until)
    while True:
        latest = state.candidates[-1]
        if latest.stages < len(state.history):
            rounds.add_candidate(job, judge)
        elif until - job.clock.spent < 2 * state.judging_seconds[-1] + state.probe_seconds:
            return
        elif goal.excess(latest, job.recipe) <= 1:
            rounds.train_a_round(job, until)
        elif (aim := _aim(job, job.student, latest)) is not None:
            job.prune(aim)
        else:
            return


def _aim(job: Job, model: Checkpoint, measured: Candidate) -> Prune | None:
    """Return the cut after which this model should fit, from what was measured of its bundle."""
    sizes, original, recipe = model.model.architecture, job.teacher.model.architecture, job.recipe
    shares: dict[str, Callable[[int], float]] = {}
    if recipe.max_size is not None and measured.size_mb > recipe.max_size:
        # The original's words have eight bits, and a pruned model's have four.
        halved = model is job.teacher and job.quantization.word_bits == 4 and not sizes.scores_words
        size = measured.size_mb * 1e6 - halved * (not sizes.has_features) * sizes.vocabulary * sizes.word_size / 2
        shares["size"] = _share_within(SIZE_MARGIN * recipe.max_size * 1e6, model, size)
    speedup = None
    if recipe.max_latency is not None and measured.latency_ms is not None and measured.latency_ms > recipe.max_latency:
        table = job.latency_table
        ms = table.model_ms(sizes) * LATENCY_MARGIN * recipe.max_latency / measured.latency_ms
        shares["time"] = lambda w: (ms - table.fixed_ms) / max(table.model_ms(sizes, w) - table.fixed_ms, 1e-9)
        speedup = round(table.model_ms(original) / ms, 3)
    narrower = [plans.round_width(sizes.hidden / n) for n in NARROWINGS[1:]] if can_narrow(sizes) else []
    least = {width: min(share(width) for share in shares.values()) for width in (sizes.hidden, *narrower)}
    enough = VECTOR_SHARE if sizes.kind == "vector" else BALANCED_SHARE
    width = next((width for width, share in least.items() if share >= enough), min(least))
    if least[width] <= 0:
        return None
    units = _fractions(shares["size"](width), model, job.teacher) if "size" in shares else {}
    return Prune.model_validate({"speedup": speedup, "hidden": width if width < sizes.hidden else None, **units})


def _share_within(limit: float, model: Checkpoint, size: float) -> Callable[[int], float]:
    """Return, for any width, the share of the blocks' weights that fits in `limit` bytes."""
    tokenizer = len(model.interface.tokenizer_json.encode())
    # Nearly all else is a row of the hidden width. Float rows, such as the positions, count among the tables.
    blocks = block_weights(model.model) * BYTES_PER_WEIGHT
    tables = size - tokenizer - blocks
    hidden = model.model.architecture.hidden
    return lambda width: ((limit - tokenizer) * hidden / width - tables) / max(blocks, 1)


def _fractions(share: float, model: Checkpoint, original: Checkpoint) -> dict[str, float]:
    """Return the fractions of the original's heads and neurons to remove, to keep this share of the model's blocks."""
    share, weights = min(share, 1), {"heads": 0, "ffn": 0}
    for size, block in zip(model.model.architecture.blocks, model.model.blocks):
        weights["ffn" if size.field == "ffn" else "heads"] += sum(
            layer.weight.numel() for layer in (*block.readers, block.output)
        )
    room = share * sum(weights.values())
    heads = min(share**HEADS_POWER, 0.8 * room / max(weights["heads"], 1)) if weights["ffn"] else share
    kept = {"heads": heads, "ffn": min((room - heads * weights["heads"]) / max(weights["ffn"], 1), 1)}
    now, before = (x.model.architecture.units for x in (model, original))
    return {kind: round(1 - kept[kind] * now[kind] / max(before[kind], 1), 4) for kind in kept}
