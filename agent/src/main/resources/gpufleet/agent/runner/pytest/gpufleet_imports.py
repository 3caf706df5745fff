"""Notices that Python has imported another copy of a package of the checkout."""

from __future__ import annotations

import filecmp
import os
import sys
import sysconfig
from pathlib import Path

SOURCE_FOLDERS = ("", "src", "python", "lib")


def foreign_import(roots: list[str]) -> str | None:
    """Why the tests did not test the checkout, if so. An installed copy counts as long as its sources are the same."""
    folders = [Path(root).resolve() / folder for root in roots for folder in SOURCE_FOLDERS]
    own: dict[str, list[Path]] = {}
    for folder in filter(Path.is_dir, folders):
        for entry in folder.iterdir():
            if entry.suffix == ".py" or os.path.isfile(entry / "__init__.py"):
                own.setdefault(entry.stem, []).append(folder)
    for name, module in list(sys.modules.items()):
        places = own.get(name.split(".")[0])
        file = getattr(module, "__dict__", {}).get("__file__") if places else None
        if places and isinstance(file, str) and is_foreign(name, Path(file).resolve(), places):
            return (
                f"Python imported {name} from {file}, which is not this commit's;"
                " install the checkout in a build step, or put it first on PYTHONPATH"
            )
    return None


def is_foreign(name: str, file: Path, places: list[Path]) -> bool:
    depth = name.count(".") + (file.name == "__init__.py")
    # Installing often rewrites the file that holds the version.
    if file.suffix != ".py" or "version" in file.name or depth >= len(file.parents):
        return False
    base = file.parents[depth]
    relative = file.relative_to(base)
    sources = [place / relative for place in places if (place / relative).is_file()]
    is_standard = base == Path(sysconfig.get_path("stdlib")).resolve()
    is_neighbour = not is_installed(base) and any(place in base.parents for place in places)
    if not sources or is_standard or is_neighbour or any(source.resolve() == file for source in sources):
        return False
    is_clone = not is_installed(base) and any((folder / ".git").exists() for folder in (base, base.parent))
    return is_clone or not any(filecmp.cmp(source, file, shallow=False) for source in sources)


def is_installed(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")
