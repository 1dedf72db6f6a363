"""What a file's suffix says that it holds."""

FORMS = {
    **dict.fromkeys((".csv", ".tsv"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson"), "json lines"),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "workbook"),
    **{".json": "json", ".parquet": "parquet", ".txt": "text"},
}
