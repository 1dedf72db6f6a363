"""Speech to text by CTC, and voices."""

import json
import string

import numpy as np
import onnx
import pytest
import soundfile
import torch
import transformers

import compress
import edge_runtime
from compress.data.samples import own_sounds
from compress.tasks.transcripts import plain_words

RATE = 16_000


@pytest.fixture(scope="module")
def wav2vec2(tmp_path_factory):
    torch.manual_seed(0)
    folder, letters = tmp_path_factory.mktemp("wav2vec2"), ["<pad>", "<unk>", "|", *string.ascii_uppercase[:5]]
    (folder / "vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", bos_token=None, eos_token=None)
    processor = transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer)
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 128}
    hearing = {"conv_dim": [32] * 2, "conv_stride": [20, 16], "conv_kernel": [40, 16], "num_conv_pos_embeddings": 8}
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=len(letters), **sizes, **hearing))
    for part in (model.eval(), processor):
        part.save_pretrained(folder)
    return model, processor, folder, compress.export(folder, out=folder.with_name("wav2vec2-float")).path


@pytest.mark.slow
def test_wav2vec2_writes_what_transformers_does_at_any_length(wav2vec2):
    theirs, processor, _, bundle = wav2vec2
    ours, (sound,) = edge_runtime.load(bundle), own_sounds(RATE, 1, 35)
    for part in (sound[:5000], sound[:51_234]):
        logits = theirs(**processor(part, sampling_rate=RATE, return_tensors="pt")).logits
        assert ours(part) == processor.batch_decode(logits.argmax(-1))[0] != ""
    assert len(ours.logits(sound)) == 2
    assert [type(text) for text in ours([sound[:0], sound[:10]])] == [str, str]


@pytest.mark.slow
def test_it_is_scored_by_its_words_and_a_baseline_holds_none(wav2vec2, tmp_path):
    bundle, sounds = wav2vec2[3], own_sounds(RATE, 4, 2)
    heard = edge_runtime.load(bundle)(sounds)
    for number, sound in enumerate(sounds):
        soundfile.write(tmp_path / f"{number}.wav", sound, RATE, "FLOAT")
    rows = (f"{number}.wav,{text.lower()} zebra\n" for number, text in enumerate(heard))
    (data := tmp_path / "heard.csv").write_text("file,text\n" + "".join(rows))
    words = len(plain_words(" ".join(heard))) + 4
    assert compress.eval(bundle, data, save=tmp_path / "baseline.json").score == pytest.approx(400 / words)
    assert max(heard[0].split(), key=len) not in (tmp_path / "baseline.json").read_text()
    assert compress.check(bundle, tmp_path / "baseline.json", data).comparison.agreement == 100
    seen = compress.quantize(bundle, data, out=tmp_path / "int8").comparison
    assert seen.estimated_drop <= 100 - seen.agreement < 50


def test_a_voice_that_draws_noise_shrinks_and_keeps_its_lengths(tmp_path):
    graph = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        voice (float[1, 32, n] x) => (float[1, 32, n] sound, float[1, 32, n] lengths) {
            noise = RandomNormalLike(x)
            noisy = Add(x, noise)
            sound = Conv(noisy, speaking)
            timed = Conv(x, timing)
            lengths = Ceil(timed)
        }""")
    random = np.random.default_rng(0)
    for name in ("speaking", "timing"):
        graph.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal((32, 32, 1), "f"), name))
    onnx.save(graph, tmp_path / "voice.onnx")
    calls = [{"x": random.standard_normal((1, 32, n), "f")} for n in range(20, 28)]
    written = compress.quantize(tmp_path / "voice.onnx", calls, out=tmp_path / "int8")
    weights = {weight.name for weight in onnx.load(tmp_path / "int8/model.onnx").graph.initializer}
    assert {"speaking.int8", "timing"} <= weights
    assert written.comparison.estimated_drop < 0.1
    shipped = edge_runtime.load(tmp_path / "int8")
    assert not np.array_equal(shipped(calls[0])["sound"], shipped(calls[0])["sound"])
