format_version: 5
model: ../model
data: ../train.tsv
eval: ../dev.tsv
columns: {no_labels: false, encoding: utf-8}
target: cpu
max_drop: 100.0
seed: 0
judged_rows: 200
training: {temperature: 2.0, logit_weight: 1.0, hidden_weight: 8.0, attention_weight: 0.0,
  label_weight: 0.0, batch_tokens: 2048, accumulate: 1, precision: auto}
stages:
- {stage: prune, ffn: 0.25, head_size: 4, afresh: false, tokens: 500}
- {stage: distill, steps: 2, lessons: 2}
- {stage: quantize, method: mixed, target: cpu, calibration: minmax, rows: 128, smoothing: 0.7,
  float_above: 1.0, word_bits: 4, steps: 60, learning_rate: 1.0e-05}
