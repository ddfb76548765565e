"""Checks the manifests in this folder against KServe's schemas. It needs jsonschema and PyYAML.

The argument is the folder config/crd/full of a checkout of KServe.
"""

import sys
from pathlib import Path
from typing import Any

import jsonschema
import yaml


def closed(schema: Any) -> Any:
    """Refuse the fields that a schema does not name, which a cluster would drop."""
    if isinstance(schema, dict) and "properties" in schema:
        for field in schema["properties"].values():
            closed(field)
        schema.setdefault("additionalProperties", schema.get("x-kubernetes-preserve-unknown-fields", False))
    elif isinstance(schema, dict):
        closed(schema.get("items"))
    return schema


def faults(manifest: dict[str, Any], definitions: Path) -> list[str]:
    group, version = manifest["apiVersion"].split("/")
    definition = yaml.safe_load((definitions / f"{group}_{manifest['kind'].lower()}s.yaml").read_text())
    (schema,) = (v["schema"]["openAPIV3Schema"] for v in definition["spec"]["versions"] if v["name"] == version)
    return [f"{e.json_path}: {e.message}" for e in jsonschema.Draft4Validator(closed(schema)).iter_errors(manifest)]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    failed = False
    for path in sorted(Path(__file__).parent.glob("*.yaml")):
        found = faults(yaml.safe_load(path.read_text()), Path(sys.argv[1]))
        print(f"{path.name}: {'; '.join(found) or 'valid'}")
        failed = failed or bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
