"""Read a folder of crops for each species."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from cropscout.packs.library import templates
from cropscout.packs.manifest import DEBRIS, UNKNOWN
from cropscout.packs.outline import Label, find_label

from ..dataset import invalid
from ..formats.files import photos_in, unpacked

NOT_SPECIES = (DEBRIS, UNKNOWN, "other")  # folders of things that should get no name


@dataclass(frozen=True)
class Examples:
    species: list[tuple[Label, list[Path]]]
    others: list[list[Path]]

    @property
    def labels(self) -> list[Label]:
        return [label for label, _ in self.species]

    @property
    def groups(self) -> list[list[Path]]:
        """Those of the species, and then the others."""
        return [paths for _, paths in self.species] + self.others


def read_examples(path: Path, split: str, known: list[Label]) -> Examples:
    """A folder may have any name of a species in `known` or in a template, and so get the rest."""
    path = unpacked(path)
    root = path / split if (path / split).is_dir() else path
    listed = (label for template in templates().values() for label in template.labels)
    known = [*known, *(label for label in listed if not label.role)]
    species: dict[str, tuple[Label, list[Path]]] = {}
    others = []
    for folder in sorted(root.iterdir()) if root.is_dir() else ():
        name = unquote(folder.name).strip()
        if folder.name.startswith((".", "__")) or not (photos := photos_in(folder)):
            continue
        if name.casefold() in NOT_SPECIES:
            others.append(photos)
        else:
            label = find_label(known, name) or Label(name=name)
            species.setdefault(label.name, (label, []))[1].extend(photos)
    if not species:
        raise invalid(root, "expected a folder of photos for each species, and found none")
    return Examples(list(species.values()), others)
