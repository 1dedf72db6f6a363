# yaml-language-server: $schema=recipe.schema.json
format_version: 2
description: Search for the fastest bundle within one point, for four minutes.
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
data: reviews/train.tsv
eval: reviews/dev.tsv
max_drop: 1
budget: 4m
