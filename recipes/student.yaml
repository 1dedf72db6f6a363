# yaml-language-server: $schema=recipe.schema.json
format_version: 2
description: A two-layer student cut from the teacher, made half zeros, then quantization-aware training.
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
data: reviews/train.tsv
eval: reviews/dev.tsv
max_drop: 5
stages:
  - {stage: student, shape: {layers: 2}}
  - {stage: distill, steps: 300}
  - {stage: prune, sparsity: {fraction: 0.5, pattern: "2:4"}}
  - {stage: distill, steps: 100}
  - {stage: quantize, method: qat, steps: 50}
