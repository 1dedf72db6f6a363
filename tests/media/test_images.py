"""Models of images."""

import json
import shutil
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import compress
import edge_runtime
from compress.data.samples import own_images
from compress.results import Verdict
from compress.search.judging import Judge
from edge_runtime.media import read_image
from edge_runtime.vision import FILTERS, resize

LABELS = ("red", "green", "blue")
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "patch_size": 8, "initializer_range": 0.1}
NORMALISING = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
STAGES = """stages=[
    {stage: prune, ffn: 0.25, hidden: 56, tokens: 3000}, {stage: distill, steps: 2}, {stage: quantize, method: mixed}
]"""
FAMILIES = {
    "vit": ("ViTForImageClassification", {"image_size": 32, "intermediate_size": 128}),
    "deit": ("DeiTForImageClassification", {"image_size": 32, "intermediate_size": 128}),
    "dinov2": ("Dinov2Model", {"image_size": 56, "layerscale_value": 0.5}),
    "dinov2-gated": ("Dinov2Model", {"image_size": 32, "use_swiglu_ffn": True}),
}


def random_model(family):
    torch.manual_seed(0)
    kind, own = getattr(transformers, FAMILIES[family][0]), FAMILIES[family][1]
    model = kind(kind.config_class(**SIZES, **own, id2label=dict(enumerate(LABELS)))).eval()
    for weight in model.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    if family == "vit":
        return model, transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}, **NORMALISING)
    return model, transformers.BitImageProcessorPil(**CROPPED, **NORMALISING)


def tinted(label, seed):
    random = np.random.default_rng(seed)
    return (random.integers(120, size=(*random.integers(20, 60, 2), 3)) + 100 * np.eye(3)[label]).astype(np.uint8)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(135):
        (folder / LABELS[seed % 3]).mkdir(exist_ok=True)
        Image.fromarray(tinted(seed % 3, seed)).save(folder / LABELS[seed % 3] / f"{seed}.PNG")
    return folder


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    @cache
    def build(family):
        (model, processor), folder = random_model(family), tmp_path_factory.mktemp(family)
        optimizer = torch.optim.Adam(model.parameters(), 2e-3)
        for step in range(15 * (family == "vit")):
            inputs = processor([tinted(n % 3, 1000 + 12 * step + n) for n in range(12)], return_tensors="pt")
            model(**inputs, labels=torch.arange(12) % 3).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        model.save_pretrained(folder / "model")
        processor.save_pretrained(folder / "model")
        return model, processor, folder / "model", compress.export(folder / "model", out=folder / "bundle").path

    return build


@given(st.tuples(*[st.integers(1, 90)] * 4), st.sampled_from(list(FILTERS)))
def test_resizing_is_pillows(sides, kind):
    image = np.random.default_rng(0).integers(80, 176, size=(*sides[:2], 3), dtype=np.uint8)
    expected = np.asarray(Image.fromarray(image).resize(sides[:1:-1], getattr(Image, kind.upper())))
    assert np.abs(resize(image, sides[2:], sides[2:], kind).astype(int) - expected).max() <= 2


@pytest.mark.parametrize("family", FAMILIES)
def test_a_bundle_answers_as_transformers_does(seeing, family):
    theirs, processor, _, bundle = seeing(family)
    images = [image[: 60 + 17 * n, : 200 - 31 * n] for n, image in enumerate(own_images(5))]
    outputs, ours = theirs(**processor(images, return_tensors="pt")), edge_runtime.load(bundle)
    if "dino" in family:
        np.testing.assert_allclose(ours(images), outputs.pooler_output.detach(), atol=0.01)
    else:
        scores, best = outputs.logits.softmax(1).max(1)
        assert ours(images) == [
            {"label": LABELS[n], "score": pytest.approx(x, abs=0.005)} for n, x in zip(best, scores.tolist())
        ]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "CMYK"])
def test_a_file_is_read_as_transformers_reads_it(mode, tmp_path):
    image, exif = Image.fromarray(own_images(1)[0][:40, :70]).convert(mode), Image.Exif()
    exif[0x0112] = 6
    image.save(path := tmp_path / ("a.jpg" if mode == "CMYK" else "a.png"), exif=exif)
    expected = np.asarray(transformers.image_utils.load_image(str(path)))
    assert expected.shape == (70, 40, 3)
    np.testing.assert_array_equal(read_image(path), expected)
    if mode in ("RGB", "RGBA", "L", "LA"):
        np.testing.assert_array_equal(read_image(np.rot90(np.asarray(image), -1)), expected)


@pytest.mark.parametrize("family", ["vit", "dinov2"])
def test_run_gives_a_bundle_that_every_verb_takes(cli, seeing, photos, family, tmp_path):
    run = compress.run(seeing(family)[2], photos, set=[STAGES], max_drop=100, out=tmp_path / "out")
    assert (run.passed, run.model.hidden) == (True, 56)
    assert compress.bench(run.path, rows=4).models[0].p50_ms > 0
    answer = cli("predict", run.path, photos / "green/1.PNG").out
    assert answer.startswith("green") if family == "vit" else len(answer.split()) == 64
    assert (
        compress.export(tmp_path / "out/checkpoint", format="torchscript", out=tmp_path / "script").comparison.agreement
        == 100
    )


@pytest.mark.slow
@pytest.mark.parametrize(("failures", "merged"), [(2, 0.65), (5, None)])
def test_a_search_merges_ever_less_until_it_passes(monkeypatch, seeing, photos, tmp_path, failures, merged):
    assess, verdicts = Judge.assess, iter([[], *[["no"]] * failures, []])

    def scripted(*arguments):
        return assess(*arguments).model_copy(update={"verdict": Verdict(unseen_drop_bound=0, failures=next(verdicts))})

    monkeypatch.setattr(Judge, "assess", scripted)
    run = compress.run(seeing("vit")[2], photos, budget="1h", out=tmp_path / "out")
    assert len(run.candidates) == 1 + failures + bool(merged)
    assert [stage["merge"] for stage in run.stages] == [merged] * bool(merged)


def test_a_baseline_holds_when_the_files_move_and_not_when_one_changes(cli, seeing, photos, tmp_path):
    bundle = seeing("vit")[3]
    assert compress.eval(bundle, photos, save=tmp_path / "baseline.json").score > 95
    shutil.copytree(photos, tmp_path / "moved")
    rows = [f"{x.parent.name}\\{x.name};{x.parent.name}" for x in sorted(photos.rglob("*.PNG"))]
    (tmp_path / "moved/labels.csv").write_text("\n".join(["File;Label", *rows]))
    arguments = (
        "check",
        compress.quantize(bundle, out="int8").path,
        "--baseline",
        "baseline.json",
        "--data",
        "moved/labels.csv",
    )
    assert json.loads(cli(*arguments, "--json").out)["passed"]
    shutil.copy(photos / "red/0.PNG", tmp_path / "moved/red/3.PNG")
    assert "not what the baseline was saved on" in cli(*arguments).err


def test_bad_files_are_named(cli, seeing, tmp_path):
    (tmp_path / "a.png").write_text("not an image")
    (tmp_path / "missing.csv").write_text("file,label\nb.png,red\n")
    (tmp_path / "broken.csv").write_text("file,label\na.png,red\n")
    for arguments, message in (
        (["predict", "a.png"], "Cannot read a.png"),
        (["eval", "--data", "missing.csv"], "line 2: there is no file b.png"),
        (["eval", "--data", "broken.csv"], "Cannot read a.png"),
        (["bench", "--emulate", "haswell"], "send only text"),
    ):
        outcome = cli(arguments[0], seeing("vit")[3], *arguments[1:])
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
