# yaml-language-server: $schema=recipe.schema.json
format_version: 2
description: Prune in two steps to twice INT8's speed, with distillation after each.
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
data: reviews/train.tsv
eval: reviews/dev.tsv
max_drop: 2
stages:
  - {stage: prune, speedup: 1.5}
  - {stage: distill, steps: 100}
  - {stage: prune, speedup: 2}
  - {stage: distill, steps: 300}
  - {stage: quantize}
