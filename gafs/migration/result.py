"""Migrates result.json."""

from typing import Any


def migrate_result(document: dict[str, Any]) -> dict[str, Any]:
    """Return `document` with the fields that formats 1 and 2 lack, where they can be derived."""
    if document["format"] >= 3 or not (data := document.get("data")) or not data["positions"]:
        return document
    schema = data["schema"]
    targets = {schema["target"], schema.get("event"), *schema.get("targets", ())}
    return document | {"n_columns": len(set(schema["columns"]) - targets)}
