"""CLIP and TrOCR, which each join a model of images to one of text."""

import string

import numpy as np
import pytest
import torch
import toys
import transformers
from PIL import Image

import compress
import edge_runtime
from compress.data.samples import own_images, own_sentences

TOWER = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
SEEING = TOWER | {"image_size": 32, "patch_size": 8}
LABELS = ["temple", "flower", "a red car"]
IMAGES = [image[: 60 + 17 * n, : 200 - 31 * n] for n, image in enumerate(own_images(4))]
STAGES = "stages=[{stage: prune, ffn: 0.25, heads: 0.25%s}, {stage: distill, steps: 2}, {stage: quantize}]"


def saved(model, processor, folder):
    for weight in model.eval().parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor, folder


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    torch.manual_seed(0)
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1, "vocab_size": len(tokens)}
    config = transformers.CLIPConfig(text_config=TOWER | ends, vision_config=SEEING, projection_dim=24)
    processor = transformers.CLIPProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}),
        transformers.CLIPTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[]),
    )
    return saved(transformers.CLIPModel(config), processor, tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def trocr(tmp_path_factory):
    torch.manual_seed(0)
    writing = {"d_model": 32, "decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 64}
    writing |= {"vocab_size": len(toys.VOCABULARY), "cross_attention_hidden_size": 64, "scale_embedding": True}
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        transformers.ViTConfig(**SEEING, qkv_bias=False),
        transformers.TrOCRConfig(**writing, max_position_embeddings=32, tie_word_embeddings=False, init_std=0.3),
    )
    model = transformers.VisionEncoderDecoderModel(config)
    model.generation_config.update(decoder_start_token_id=2, eos_token_id=3, pad_token_id=0)
    processor = transformers.TrOCRProcessor(transformers.ViTImageProcessorPil(size=32), toys.tokenizer())
    return saved(model, processor, tmp_path_factory.mktemp("trocr"))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number, image in enumerate(own_images(130, 48)):
        Image.fromarray(image).save(folder / f"{number}.png")
    (folder / "labels.csv").write_text("file,label\n" + "".join(f"{n}.png,{LABELS[n % 2]}\n" for n in range(130)))
    return folder


def test_clips_towers_and_its_zero_shot_scores_are_transformers(clip):
    theirs, processor, folder = clip
    captions = [f"a picture of {label}" for label in LABELS]
    with torch.no_grad():
        expected = theirs(**processor(text=captions, images=IMAGES, padding=True, return_tensors="pt"))
    np.testing.assert_allclose(compress.predict(folder, IMAGES), expected.image_embeds, atol=2e-3)
    texts = compress.predict(theirs, captions, task="embeddings", tokenizer=processor)
    np.testing.assert_allclose(texts, expected.text_embeds, atol=1e-5)
    answers = compress.predict(folder, IMAGES, labels=LABELS, template="a picture of {}", top_k=3)
    scores = [[x["score"] for x in sorted(answer, key=lambda x: LABELS.index(x["label"]))] for answer in answers]
    np.testing.assert_allclose(scores, expected.logits_per_image.softmax(1), atol=5e-3)


def test_clip_says_what_it_needs(cli, clip):
    for flags, message in (
        (["--task", "image-classification"], "--labels cat,dog"),
        (["--labels", "cat,dog", "--template", "no place"], "must have {}"),
        (["--task", "fill-mask"], "does image-embeddings, embeddings, or"),
    ):
        outcome = cli("export", clip[2], "--out", "bundle", *flags)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("task", ["embeddings", "image-embeddings", "image-classification"])
def test_clip_goes_through_every_stage(clip, photos, task, tmp_path):
    data = (
        [f"{n} {text}" for n in range(5) for text in own_sentences()] if task == "embeddings" else photos / "labels.csv"
    )
    chosen = {"labels": LABELS} if task == "image-classification" else {"task": task, "no_labels": True}
    exported = compress.export(clip[2], out=tmp_path / "float", **chosen)
    assert (exported.model.task, exported.comparison.agreement) == (task, 100)
    run = compress.run(clip[2], data, set=[STAGES % ", hidden: 56"], max_drop=100, out=tmp_path / "out", **chosen)
    assert (run.model.task, run.model.hidden) == (task, 56)
    assert compress.check(tmp_path / "out/checkpoint", exported, data, **chosen).comparison.finite


def test_trocr_writes_what_transformers_does(trocr):
    theirs, processor, folder = trocr
    images = own_images(4, 32)
    expected = theirs.generate(processor(images, return_tensors="pt").pixel_values, max_new_tokens=6)[:, 1:]
    assert [text.ids for text in compress.predict(folder, images, max_new_tokens=6)] == expected.tolist()


@pytest.mark.slow
def test_trocr_goes_through_every_stage(trocr, photos, tmp_path):
    data, bundle = photos / "labels.csv", compress.export(trocr[2], out=tmp_path / "float").path
    assert edge_runtime.load(bundle)(IMAGES, num_beams=2) == compress.predict(trocr[2], IMAGES, num_beams=2)
    run = compress.run(trocr[2], data, set=[STAGES % ""], max_drop=1000, max_new_tokens=4, out=tmp_path / "out")
    assert run.model.parameters < compress.inspect(trocr[2]).parameters
    assert compress.eval(run.path, data, max_new_tokens=4).metric == "cer"
    assert compress.bench(run.path, rows=2, max_new_tokens=4).models[0].first_token_ms > 0
