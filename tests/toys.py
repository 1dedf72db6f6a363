"""Tiny models, and a task that they can learn in a second: which kind of word a text has more of."""

import random
import string

import torch
import transformers

LABELS = ("negative", "positive")
GOOD, BAD, PLAIN = ([f"{kind}{n}" for n in range(count)] for kind, count in (("good", 8), ("bad", 8), ("word", 500)))
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
VOCABULARY += GOOD + BAD + PLAIN


def tokenizer(vocabulary=VOCABULARY):
    return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)})


SIZES = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 128}
FAMILIES = {
    "bert": {},
    "distilbert": {"hidden_dim": 128},
    "roberta": {"max_position_embeddings": 514, "type_vocab_size": 1, "pad_token_id": 1},
    "xlm-roberta": {"max_position_embeddings": 514, "type_vocab_size": 1, "pad_token_id": 1},
    "mpnet": {"max_position_embeddings": 514},
    "electra": {"embedding_size": 32},
    "albert": {"embedding_size": 32},
    "deberta-v2": {
        **{"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"], "share_att_key": True},
        **{"norm_rel_ebd": "layer_norm", "position_biased_input": False, "pooler_hidden_size": 64},
    },
    "modernbert": {
        **{"local_attention": 8, "global_attn_every_n_layers": 2, "max_position_embeddings": 512},
        **{f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")},
    },
}


def random_model(family="bert", seed=0, head="SequenceClassification", labels=LABELS, **changes):
    torch.manual_seed(seed)
    shared = {"vocab_size": len(VOCABULARY), "id2label": dict(enumerate(labels)), "initializer_range": 0.1}
    config = transformers.AutoConfig.for_model(family, **SIZES | FAMILIES[family] | shared | changes)
    model = getattr(transformers, f"AutoModelFor{head}" if head else "AutoModel").from_config(config)
    # transformers starts biases at zero and gains at one, which would hide a mistake in either.
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data += 0.05 * torch.randn_like(weight)
    return model.eval()


def rows(count, seed):
    generator = random.Random(seed)
    made = []
    for index in range(count):
        words = generator.choices(PLAIN, k=generator.randint(1, 12)) + generator.choices((BAD, GOOD)[index % 2], k=2)
        generator.shuffle(words)
        made.append({"text": " ".join(words), "label": LABELS[index % 2]})
    return made


def trained_model():
    model, tokenize = random_model(), tokenizer()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for step in range(80):
        batch = rows(32, seed=1000 + step)
        inputs = tokenize([row["text"] for row in batch], padding=True, return_tensors="pt")
        model(**inputs, labels=torch.tensor([LABELS.index(row["label"]) for row in batch])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def save(model, folder, vocabulary=VOCABULARY):
    model.save_pretrained(folder)
    tokenizer(vocabulary).save_pretrained(folder)
    return folder


def write_tsv(path, made):
    path.write_text("text\tlabel\n" + "".join(f"{row['text']}\t{row['label']}\n" for row in made))
    return path


def random_batch(size, length, seed=0):
    """The first row is full, and the others are padded."""
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(1, length + 1, (size, 1), generator=generator)
    lengths[0] = length
    return {
        "input_ids": torch.randint(2, len(VOCABULARY), (size, length), generator=generator),
        "attention_mask": (torch.arange(length) < lengths).long(),
        "token_type_ids": torch.randint(2, (size, length), generator=generator),
    }


def arrays(batch):
    return {name: tensor.numpy() for name, tensor in batch.items()}


TAGS = ("O", "B-GOOD", "I-GOOD", "B-BAD", "I-BAD")
HEADS = {
    "multi-label-classification": {"labels": ("good", "bad", "long"), "problem_type": "multi_label_classification"},
    "zero-shot-classification": {"labels": ("contradiction", "neutral", "entailment")},
    "regression": {"labels": ("value",), "problem_type": "regression"},
    "reranking": {"labels": ("relevance",)},
    "token-classification": {"head": "TokenClassification", "labels": TAGS},
    "question-answering": {"head": "QuestionAnswering"},
    "embeddings": {"head": ""},
    "fill-mask": {"head": "MaskedLM"},
}
"""How to make a model for each task other than plain classification."""


def task_rows(task, count, seed):
    """Labelled rows, under the names that each task's data usually has."""
    made = []
    for index, (row, other) in enumerate(zip(rows(count, seed), rows(count, seed + 1))):
        text, words = row["text"], row["text"].split()
        tags = ["B-GOOD" if word in GOOD else "B-BAD" if word in BAD else "O" for word in words]
        made += {
            "multi-label-classification": [
                {"text": text, "labels": [("bad", "good")[index % 2], *["long"] * (len(words) > 8)]}
            ],
            "zero-shot-classification": [{"text": text, "label": ("bad1", "good1")[index % 2]}],
            "regression": [{"text": text, "score": len(words)}],
            "reranking": [{"query": text, "passage": x, "relevance": int(x == text)} for x in (other["text"], text)],
            "token-classification": [{"tokens": words, "ner_tags": tags}],
            "question-answering": [{"question": words[0], "context": f"{text} {other['text']}", "answers": [words[1]]}],
            "embeddings": [{"sentence1": text, "sentence2": other["text"], "score": index % 5}],
            "fill-mask": [{"text": text}],
        }[task]
    return made
