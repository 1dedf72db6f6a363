"""Whisper: BART's layout, but pre-norm, and with two convolutions in place of the encoder's word table."""

from typing import Any

from compress.importers import bart
from compress.importers.family import Family, HeadNames, Weights, read_through, renamed

_NORMS = {"attention": "self_attn", "cross_attention": "encoder_attn", "feed_forward": "final"}


def _sizes(config: Any) -> dict[str, Any]:
    switches = {"pre_norm": True, "embedding_norm": "read"}
    hearing = {"positions": config.max_source_positions, "bands": config.num_mel_bins, "pooling": "none"}
    encoder = bart.stack_sizes(config, "encoder") | switches | hearing
    return (
        bart.stack_sizes(config, "decoder") | switches | {"positions": config.max_target_positions, "encoder": encoder}
    )


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    ours |= renamed(
        theirs, {f"encoder.embeddings.words.{our}": f"encoder.conv{n}" for n, our in enumerate(("first", "second"), 1)}
    )
    for side, prefix in (("encoder", "encoder."), ("decoder", "")):
        blocks = {our: x for our, x in _NORMS.items() if side == "decoder" or our != "cross_attention"}
        norms = {our: f"{side}.layers.{{}}.{their}_layer_norm" for our, their in blocks.items()}
        names = read_through(norms, getattr(config, f"{side}_layers"), f"{side}.layer_norm")
        ours |= renamed(theirs, {prefix + our: their for our, their in names.items()})


WHISPER = Family(_sizes, bart.BART.modules, lambda config: {"SpeechSeq2Seq": HeadNames("proj_out")}, _adjust)
