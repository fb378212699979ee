"""Builds the MCP bundle: python scripts/bundle.py [FOLDER]. It needs nothing but Python."""

import argparse
import json
import runpy
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OWN = ROOT / "packaging" / "mcpb"


def contents(version: str) -> dict[str, bytes]:
    manifest = json.loads((OWN / "manifest.json").read_bytes()) | {"version": version}
    sources = (
        path
        for path in sorted((ROOT / "src" / "haltpoint").rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__" and not path.name.startswith(".")
    )
    project = [ROOT / "pyproject.toml", ROOT / "README.md", ROOT / "LICENSE", *sources]
    return {
        "manifest.json": json.dumps(manifest, indent=2).encode(),
        "server.py": (OWN / "server.py").read_bytes(),
        **{path.relative_to(ROOT).as_posix(): path.read_bytes() for path in project},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist")
    folder = parser.parse_args().folder
    version = runpy.run_path(str(ROOT / "src" / "haltpoint" / "__init__.py"))["__version__"]
    folder.mkdir(parents=True, exist_ok=True)
    bundle = folder / f"haltpoint-{version}.mcpb"
    with zipfile.ZipFile(bundle, "w") as archive:
        for name, data in contents(version).items():
            # ZipInfo's fixed date makes two builds of one commit equal.
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    print(bundle)


if __name__ == "__main__":
    main()
