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


def random_model(family="bert", seed=0, **changes):
    torch.manual_seed(seed)
    shared = {"vocab_size": len(VOCABULARY), "id2label": dict(enumerate(LABELS)), "initializer_range": 0.1} | changes
    if family == "bert":
        sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 128}
        model = transformers.BertForSequenceClassification(transformers.BertConfig(**sizes | shared))
    else:
        sizes = {"dim": 64, "n_layers": 3, "n_heads": 4, "hidden_dim": 128}
        model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig(**sizes | shared))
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
        "input_ids": torch.randint(len(VOCABULARY), (size, length), generator=generator),
        "attention_mask": (torch.arange(length) < lengths).long(),
        "token_type_ids": torch.randint(2, (size, length), generator=generator),
    }


def arrays(batch):
    return {name: tensor.numpy() for name, tensor in batch.items()}
