"""Tiny models that write, one for each family, and a tokenizer that spells any text."""

import random
from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

WORDS = [f"{start}{end}" for start in ("ba", "de", "fi", "go", "ku", "lä") for end in "lmnprstvxz"]
PAD, START, END = range(3)
TEMPLATE = "{% for m in messages %}{{ bos_token }}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
VOCABULARY = 544

_LLAMA = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
_LLAMA |= {"intermediate_size": 96, "max_position_embeddings": 400, "initializer_range": 0.15}
_T5 = {"d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": PAD}
_BART = {"d_model": 64, "max_position_embeddings": 400, "init_std": 0.2, "decoder_start_token_id": END}
_BART |= {
    f"{side}_{n}": x
    for side in ("encoder", "decoder")
    for n, x in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 96))
}
_STRETCHED = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 32}
FAMILIES = {
    "gpt2": ("gpt2", {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 400, "initializer_range": 0.15}),
    "llama": ("llama", _LLAMA | {"rope_parameters": _STRETCHED | {"low_freq_factor": 1.0, "high_freq_factor": 4.0}}),
    "qwen2": ("qwen2", _LLAMA | {"hidden_size": 48, "tie_word_embeddings": True}),
    "mistral": ("mistral", _LLAMA | {"sliding_window": 390}),
    "t5": ("t5", _T5 | {"initializer_factor": 2.0}),
    "flan-t5": ("t5", _T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 1}),
    "bart": ("bart", _BART | {"forced_eos_token_id": END}),
    "marian": ("marian", _BART | {"scale_embedding": True, "activation_function": "swish", "forced_eos_token_id": END}),
}


def sentences(count, seed):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(2, 12))) for _ in range(count)]


def corpus(family, count, seed):
    if family == "bart":
        return sentences(count, seed)
    return [" ".join(x for word in text.split()[:4] for x in (word, "bal", word)) for text in sentences(count, seed)]


@cache
def tokenizer(ends_inputs):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special, alphabet = ["<pad>", "<s>", "</s>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator([*sentences(300, 0), *(a + b for a in WORDS for b in WORDS)], trainer)
    if ends_inputs:
        backend.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", END)])
    names = dict(zip(("pad_token", "bos_token", "eos_token"), special))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, chat_template=TEMPLATE, model_max_length=400, **names
    )


def random_model(family, seed=0, **changes):
    torch.manual_seed(seed)
    kind, sizes = FAMILIES[family]
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": PAD, "bos_token_id": START, "eos_token_id": END}
    config = transformers.AutoConfig.for_model(kind, **tokens | sizes | changes)
    auto = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    model = auto.from_config(config).eval()
    for weight in [*model.parameters(), getattr(model, "final_logits_bias", torch.zeros(1))[0:1].view(-1)]:
        if weight.ndim == 1:
            weight.data += 0.05 * torch.randn_like(weight)
    return model


def with_tokenizer(model):
    return {"model": model, "tokenizer": tokenizer(model.config.is_encoder_decoder)}


def trained_model(family, steps=150):
    """An encoder-decoder learns to repeat its input. A decoder learns to say each word again, after the next."""
    model = random_model(family, **{"bart": {"init_std": 0.05}, "gpt2": {"initializer_range": 0.05}}[family])
    tokenize, optimizer = tokenizer(True), torch.optim.Adam(model.parameters(), 4e-3)
    for step in range(steps):
        batch = tokenize(corpus(family, 32, 1000 + step), padding=True, return_tensors="pt")
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        model(input_ids=batch.input_ids, attention_mask=batch.attention_mask, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def save(model, folder):
    model.save_pretrained(folder)
    tokenizer(model.config.is_encoder_decoder).save_pretrained(folder)
    return folder


def their_tokens(model, text, **options):
    """Return the new tokens that transformers writes."""
    ids = tokenizer(model.config.is_encoder_decoder)(text, return_tensors="pt").input_ids
    written = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0].tolist()
    return written[1 if model.config.is_encoder_decoder else ids.shape[1] :]
