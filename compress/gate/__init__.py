"""The accuracy gate: stored baselines, limits, and the formats that CI systems read. Nothing here imports torch."""
