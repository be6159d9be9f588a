"""The flags in the command.json of formats 1 and 2."""

from typing import Any

from gafs.objective import DEFAULT_PRESSURE


def migrate_flags(document: dict[str, Any], has_comparison: bool) -> dict[str, Any]:
    """Return today's flags. `split_rules` is for `migrate_split`, and is never stored again."""
    flags = dict(document["flags"])
    if document["format"] == 1:
        flags = {"pressure": DEFAULT_PRESSURE, "compare": has_comparison or None} | flags
        flags |= {"read_as": 1, "dealt_as": 1}
    if document["format"] <= 2:
        flags["split_rules"] = {
            "id_format": flags.pop("read_as", 2),
            "split_format": flags.pop("dealt_as", 2),
            "seed": flags.pop("dealt_by", flags.get("seed")),
        }
        if flags["split_rules"]["id_format"] == 1:
            flags["no_groups"] = True
        if isinstance(flags.get("target"), str):
            flags["target"] = [flags["target"]]
    return flags
