# yaml-language-server: $schema=recipe.schema.json
format_version: 2
description: Dynamic INT8 alone, with no training.
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
data: reviews/train.tsv
eval: reviews/dev.tsv
stages:
  - stage: quantize
