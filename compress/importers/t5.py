"""T5 and Flan-T5: a pre-norm encoder and decoder, whose attention is unscaled and has a bias for each distance."""

from typing import Any

from torch.nn import functional

from compress.importers.family import WORD_HEAD, Family, Weights, activation, read_through, renamed
from compress.model.architecture import LayerSize, Relative

# T5 has no limit of its own, but its biases take memory by the square of the length.
MOST_POSITIONS = 4096
_STACKS = {
    "encoder": ("encoder.", {"attention": "SelfAttention", "feed_forward": "DenseReluDense"}),
    "decoder": (
        "",
        {"attention": "SelfAttention", "cross_attention": "EncDecAttention", "feed_forward": "DenseReluDense"},
    ),
}
_MATRICES = {
    "q": "query",
    "k": "key",
    "v": "value",
    "o": "output",
    "wi": "expand",
    "wi_0": "expand",
    "wi_1": "gate",
    "wo": "output",
}


def _sizes(config: Any) -> dict[str, Any]:
    def stack(layers: int, buckets: int, cross_heads: int | None) -> dict[str, Any]:
        return {
            **{"vocabulary": config.vocab_size, "positions": MOST_POSITIONS, "learned_positions": False, "segments": 0},
            **{"word_size": config.d_model, "hidden": config.d_model, "head_size": config.d_kv},
            **{"pre_norm": True, "norm": "rms", "embedding_norm": "read", "norm_epsilon": config.layer_norm_epsilon},
            **{"activation": activation(config.dense_act_fn), "gated": config.is_gated_act},
            "relative": Relative(kind="bias", buckets=buckets, farthest=config.relative_attention_max_distance),
            "layers": [LayerSize(heads=config.num_heads, ffn=config.d_ff, cross_heads=cross_heads)] * layers,
        }

    # The decoder spends all of its buckets on the past. Ours has as many again for the future, which it never sees.
    buckets = config.relative_attention_num_buckets
    encoder = stack(config.num_layers, buckets, None) | {"pooling": "none"}
    return stack(config.num_decoder_layers, 2 * buckets, config.num_heads) | {"encoder": encoder}


def _adjust(ours: Weights, theirs: Weights, config: Any) -> None:
    for (stack, (prefix, blocks)), count in zip(_STACKS.items(), (config.num_layers, config.num_decoder_layers)):
        places = {block: f"{stack}.block.{{}}.layer.{index}" for index, block in enumerate(blocks)}
        names = read_through(
            {b: f"{place}.layer_norm" for b, place in places.items()}, count, f"{stack}.final_layer_norm"
        )
        own = renamed(theirs, names | {"embeddings.words": f"{stack}.embed_tokens"})
        biases = theirs[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        for layer in range(count):
            own[f"layers.{layer}.attention.positions.biases.weight"] = functional.pad(
                biases, (0, 0, 0, 0 if prefix else len(biases))
            ).clone()
            for block, module in blocks.items():
                for their, our in _MATRICES.items():
                    own |= renamed(
                        theirs, {f"layers.{layer}.{block}.{our}": f"{places[block].format(layer)}.{module}.{their}"}
                    )
        ours |= {prefix + name: x * config.d_kv**0.5 if ".query." in name else x for name, x in own.items()}
    if config.scale_decoder_outputs:
        ours[f"layers.{config.num_decoder_layers - 1}.feed_forward.norm.weight"] *= config.d_model**-0.5


T5 = Family(_sizes, {}, lambda config: {"Seq2SeqLM": WORD_HEAD}, _adjust)
