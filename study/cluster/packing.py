"""A study as it is sent to a head: its texts, and links to the files that it reads."""

from pathlib import Path

from amccore.sources.recordings import files_of
from study.cluster.messages import HOME
from study.driver.running import Prepared
from study.spec.writing import study_files
from study.storage.folder import Folder
from study.storage.plan import digest
from study.worker.user_data import sha256_of


class Package:
    def __init__(self, prepared: Prepared) -> None:
        self._document = prepared.document
        self.links: dict[str, Path] = {}
        """The files and folders to send, by their paths within the head's `HOME`."""
        self.data: dict[str, str] = {}
        """The hash of each data file, by its path on the head."""
        code, origins = prepared.externals.references.found, prepared.externals.origins.paths
        self.files = study_files(prepared.spec, code, origins, self._moved)
        self.digest = digest(self.files, 32)

    def _moved(self, written: str) -> str:
        path = self._document.path_to(written)
        if path.is_dir():
            folder = Folder(path)
            home = f"origins/{folder.stamp()[:32]}"
            parts = (folder.manifest, folder.plan, folder.runs, folder.models)
            self.links |= {f"{home}/{part.relative_to(path)}": part for part in parts}
            return f"~/{HOME}/{home}"
        sha256 = sha256_of(*files_of(path))
        self.links |= {f"data/{sha256}/{part.name}": part for part in files_of(path)}
        self.data[there := f"~/{HOME}/data/{sha256}/{path.name}"] = sha256
        return there

    def link_into(self, tree: Path) -> None:
        for name, path in self.links.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).symlink_to(path)
