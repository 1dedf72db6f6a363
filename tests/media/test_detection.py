"""Object detection."""

import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from transformers.image_transforms import get_size_with_aspect_ratio

import compress
import edge_runtime
from compress.data.examples import Columns
from compress.data.samples import own_images
from compress.tasks import task_of
from compress.tasks.interface import Interface
from edge_runtime.vision import ImageEncoder

LABELS = ("cat", "dog", "bus")
RESIZING = {"resize": 48, "longest": 80, "crop": None, "filter": "bilinear"}
TASK = task_of(Interface("object-detection", LABELS, "", 1, {"image": RESIZING}))


def write_coco(folder, random, images=4):
    (folder / "images").mkdir()
    for number, image in enumerate(own_images(images, 100)):
        Image.fromarray(image[: 50 + 10 * number]).save(folder / f"images/{number}.png")
    boxes = random.uniform(5, 40, (3 * images, 4)).tolist()
    content = {
        "images": [{"id": 7 + n, "file_name": f"{n}.png"} for n in range(images)],
        "categories": [{"id": 30 - n, "name": name.title()} for n, name in enumerate(LABELS)],
        "annotations": [
            {"id": n + 1, "image_id": 7 + n % (images - 1), "category_id": 30 - int(random.integers(3)), "bbox": box}
            | {"iscrowd": int(n % 5 == 4), "area": box[2] * box[3]}
            for n, box in enumerate(boxes)
        ],
    }
    (folder / "instances.json").write_text(json.dumps(content))
    return content


@pytest.mark.parametrize("seed", range(4))
def test_map_is_pycocotools(seed, tmp_path):
    content = write_coco(tmp_path, random := np.random.default_rng(seed))
    like = [content["annotations"][n] for n in random.integers(12, size=40)]
    boxes = np.array([x["bbox"] for x in like]) + random.normal(0, 1, (40, 4))
    guesses = [
        {"image_id": 7 + n // 10, "category_id": x["category_id"], "bbox": box, "score": random.random()}
        for n, (x, box) in enumerate(zip(like, boxes.tolist()))
    ]
    outputs = {
        "classes": np.reshape([30 - x["category_id"] for x in guesses], (4, 10)),
        "scores": np.reshape([x["score"] for x in guesses], (4, 10)),
        "boxes": boxes.reshape(4, 10, 2, 2).cumsum(2).reshape(4, 10, 4),
    }
    truth = COCO(tmp_path / "instances.json")
    judge = COCOeval(truth, truth.loadRes(guesses), "bbox")
    for step in (judge.evaluate, judge.accumulate, judge.summarize):
        step()
    examples = TASK.read(tmp_path, Columns())
    assert judge.stats[0] > 0
    assert [TASK.sheet(x, outputs, examples).score for x in TASK.metrics] == pytest.approx(100 * judge.stats[:2])


def test_a_confident_box_is_lost_if_it_moves_fades_or_changes_class():
    boxes = np.array([[[20.0 * n, 0, 20 * n + 10, 10] for n in range(5)]])
    original = {"classes": np.zeros((1, 5), int), "scores": np.array([[0.95] * 4 + [0.6]]), "boxes": boxes}
    candidate = {"classes": np.array([[0, 1, 0, 0, 1]]), "scores": np.array([[0.8, 1, 0.4, 1, 1]])}
    candidate["boxes"] = boxes + np.array([0.2, 0, 0, 3, 0])[:, None]
    assert TASK.agreement(original, candidate, None).score == 25


@settings(max_examples=60)
@given(st.integers(4, 150), st.integers(4, 150))
def test_an_image_keeps_its_proportions_as_in_transformers(height, width):
    pixels = ImageEncoder(1, RESIZING).pixels(np.zeros((height, width, 3), np.uint8))
    assert pixels.shape[:2] == get_size_with_aspect_ratio((height, width), 48, 80)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["categories"][0].update(name="yak"), "no label 'yak'"),
        (lambda x: x["annotations"][0].update(bbox=[1, 2, 3]), "image 1: each object needs a label, and a bbox"),
        (lambda x: x["images"][1].update(file_name="gone.png"), "image 2: there is no file"),
        (lambda x: x.pop("categories"), "it lacks 'categories'"),
    ],
)
def test_faults_in_the_data_are_named(change, message, tmp_path):
    change(content := write_coco(tmp_path, np.random.default_rng(0)))
    (tmp_path / "instances.json").write_text(json.dumps(content))
    with pytest.raises(compress.InputError, match=message):
        TASK.read(tmp_path / "instances.json", Columns())


@pytest.mark.slow
def test_detr_finds_what_transformers_does_and_goes_through_the_verbs(cli, tmp_path):
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=16, hidden_sizes=[32, 64], depths=[1, 1], out_features=["stage2"]
    )
    sizes = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in (("layers", 1), ("ffn_dim", 64))}
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=64, num_queries=5, id2label=dict(enumerate(LABELS)), init_std=0.1, **sizes
    )
    theirs = transformers.DetrForObjectDetection(config).eval()
    processor = transformers.DetrImageProcessorPil(size={"shortest_edge": 48, "longest_edge": 80})
    for part in (theirs, processor):
        part.save_pretrained("model")
    ours = edge_runtime.load(compress.export("model", out="float").path)
    for image in (own_images(1)[0][:48, :61], own_images(1)[0][:200, :70]):
        outputs = theirs(**processor(image, return_tensors="pt"))
        (expected,) = processor.post_process_object_detection(outputs, 0, [image.shape[:2]])
        for found, wanted in zip(ours.guesses(image), ("labels", "scores", "boxes")):
            np.testing.assert_allclose(found, expected[wanted].detach(), rtol=0.01, atol=0.005)
        assert [x["score"] for x in ours(image, threshold=0)] == sorted(ours.guesses(image).scores, reverse=True)
    write_coco(tmp_path, np.random.default_rng(0))
    assert compress.quantize("float", "instances.json", out="int8").model.size_mb < compress.inspect("float").size_mb
    assert compress.eval("model", "instances.json", save="baseline.json").metric == "map"
    assert compress.check("int8", "baseline.json", "instances.json").comparison.drop == pytest.approx(0, abs=1)
    assert compress.bench("int8", rows=2).models[0].p50_ms > 0
    assert len(cli("predict", "int8", "images/0.png", "--threshold", 0, "--top-k", 1).out.split()) == 6
