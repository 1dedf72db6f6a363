"""COCO's JSON, as a table with a row for each image."""

import json
from pathlib import Path
from typing import Any

from compress.data.json_files import MAX_JSON_BYTES
from compress.data.tables import Table, from_items
from compress.errors import InputError, first_line


def read_coco(data: Any) -> Table | None:
    """Take the file, or a folder that holds it. Return None for anything that is not JSON."""
    if not isinstance(data, str | Path):
        return None
    given = Path(data)
    files = sorted(given.glob("*.json")) if given.is_dir() else [given] * (given.suffix.lower() == ".json")
    if len(files) > 1:
        raise InputError(f"{data} holds {', '.join(file.name for file in files)}. Give the one to use.")
    if not files:
        return None
    if files[0].stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{files[0]} is over the limit of {MAX_JSON_BYTES >> 30} GiB. Give a part of it.")
    try:
        return from_items(str(files[0]), enumerate(_images(json.loads(files[0].read_bytes()), files[0]), 1), "image")
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{files[0]} is not COCO's JSON of images, categories and annotations: {problem}.") from error


def _images(content: Any, file: Path) -> list[dict[str, Any]]:
    """Images lie beside the file, in `images`, or as in COCO's download: `../val2017` for `instances_val2017.json`."""
    images, split = content["images"], file.stem.rpartition("_")[2]
    folders = (".", "images", split, f"../{split}", "../images", f"../images/{split}")
    folder = next((x for x in folders for image in images[:1] if (file.parent / x / image["file_name"]).is_file()), ".")
    rows = {image["id"]: {"file": str(Path(folder, image["file_name"])), "objects": []} for image in images}
    if "annotations" not in content:
        return [{"file": row["file"]} for row in rows.values()]
    names = {category["id"]: category["name"] for category in content["categories"]}
    for x in content["annotations"]:
        found = {"label": names[x["category_id"]], "bbox": x["bbox"], "iscrowd": x.get("iscrowd")}
        rows[x["image_id"]]["objects"].append(found)  # type: ignore[attr-defined]
    return list(rows.values())
