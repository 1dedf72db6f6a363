"""Whisper."""

from copy import deepcopy

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
import writers

import compress
import edge_runtime
from compress.data.samples import own_sounds
from edge_runtime.media import read_sound

RATE = 16_000
SOUNDS = own_sounds(RATE, count=4, seconds=1)
TOKENS = ["<|startoftranscript|>", "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>", "<|notimestamps|>"]
SHORT = {"max_new_tokens": 6}


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    torch.manual_seed(0)
    tokenizer = deepcopy(writers.tokenizer(False))
    tokenizer.add_special_tokens({"extra_special_tokens": TOKENS})
    start, english, german, translate, transcribe, plain = tokenizer.convert_tokens_to_ids(TOKENS)
    ends = {
        "pad_token_id": writers.END,
        "bos_token_id": writers.END,
        "eos_token_id": writers.END,
        "decoder_start_token_id": start,
    }
    sizes = {
        name: x
        for name, x in writers.FAMILIES["bart"][1].items()
        if name.startswith(("encoder", "decoder_", "d_", "init"))
    }
    lengths = {"max_source_positions": 100, "max_target_positions": 40, "vocab_size": len(tokenizer)}
    config = transformers.WhisperConfig(**sizes | ends | lengths, begin_suppress_tokens=None)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.generation_config = transformers.GenerationConfig(
        **ends,
        **{"is_multilingual": True, "no_timestamps_token_id": plain, "suppress_tokens": list(range(start, plain + 1))},
        lang_to_id={"<|en|>": english, "<|de|>": german},
        task_to_id={"translate": translate, "transcribe": transcribe},
    )
    processor = transformers.WhisperProcessor(transformers.WhisperFeatureExtractor(chunk_length=2), tokenizer)
    bundle = compress.export(model, tokenizer=processor, out=tmp_path_factory.mktemp("whisper")).path
    return model, processor, bundle


@pytest.mark.parametrize(
    "options", [{}, {"language": "de"}, {"language": "de", "translate": True, "num_beams": 2}], ids=str
)
def test_a_bundle_writes_what_transformers_does(whisper, options):
    theirs, processor, bundle = whisper
    features = processor.feature_extractor(SOUNDS, sampling_rate=RATE, return_tensors="pt").input_features
    ours = edge_runtime.load(bundle)
    np.testing.assert_allclose([row.features for row in ours.encoder.encode(SOUNDS)], features, atol=2e-3)
    chosen = {
        "task": "translate" if options.get("translate") else "transcribe",
        "num_beams": options.get("num_beams", 1),
    }
    expected = theirs.generate(features, language=options.get("language"), **chosen, **SHORT)
    assert [text.ids for text in ours(SOUNDS, **options, **SHORT)] == expected.tolist()


def test_a_long_sound_is_cut_at_its_pauses_and_none_is_lost(whisper):
    ours, tone = edge_runtime.load(whisper[2]), np.sin(np.arange(int(1.6 * RATE)) / 5, dtype=np.float32)
    sound = np.concatenate([tone, np.zeros(RATE // 4, np.float32)] * 4)
    windows = list(ours.encoder.windows(sound))
    np.testing.assert_array_equal(np.concatenate(windows), sound)
    assert len(windows) >= 4 and all(window[-1] == 0 for window in windows)
    whole = ours(sound, language="en", **SHORT)
    assert (
        whole == "".join(ours(windows, language="en", **SHORT)) == "".join(ours.stream(sound, language="en", **SHORT))
    )


def test_stereo_integers_and_other_rates_read_as_the_plain_sound(tmp_path):
    smooth = soxr.resample(soxr.resample(SOUNDS[0], RATE, 8000), 8000, RATE)
    fast = soxr.resample(smooth, RATE, 44_100)
    soundfile.write(tmp_path / "a.flac", np.stack([1.5 * fast, 0.5 * fast], 1), 44_100)
    for sound in (
        read_sound(tmp_path / "a.flac", RATE),
        read_sound(fast, RATE, 44_100),
        read_sound((smooth * 2**15).astype(np.int16), RATE),
    ):
        np.testing.assert_allclose(sound[10:], smooth[10:], atol=2e-3)


@pytest.mark.slow
def test_every_stage_and_the_error_rate(cli, whisper, tmp_path):
    theirs, processor, bundle = whisper
    for index, sound in enumerate(SOUNDS):
        soundfile.write(tmp_path / f"{index}.wav", sound, RATE, "FLOAT")
    heard = edge_runtime.load(bundle)(SOUNDS, **SHORT)
    rows = [{"audio": str(tmp_path / f"{index}.wav"), "text": f"{text}!"} for index, text in enumerate(heard)]
    assert (scored := compress.eval(bundle, rows, **SHORT)).metric == "wer" and scored.score == 0
    stage = {"data": rows[:2], "eval": rows[2:], **SHORT}
    pruned = compress.prune(theirs, tokenizer=processor, ffn=1, heads=0.9, out=tmp_path / "pruned", **stage)
    assert pruned.comparison.estimated_drop > 0
    taught = compress.distill(theirs, tokenizer=processor, steps=1, batch_tokens=256, out=tmp_path / "taught", **stage)
    assert len(taught.model.layers) == 3
    assert compress.quantize(bundle, out=tmp_path / "int8", **stage).comparison.estimated_drop < 1
    assert "no language 'xx'" in cli("predict", bundle, "0.wav", "--language", "xx").err
