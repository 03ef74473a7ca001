"""A study's `mlflow.db`, made and migrated so that no stop leaves it half done."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from alembic.script import ScriptDirectory

from study.errors import BadInput
from study.system import files


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path.resolve()))}"


def migrate(path: Path) -> None:
    """Bring a database that an older MLflow made up to date, with all that the user has added."""
    spec = find_spec("mlflow")
    assert spec is not None
    assert spec.origin is not None
    migrations = ScriptDirectory(Path(spec.origin).parent / "store" / "db_migrations")
    revision = _revision(path)
    if revision == migrations.get_current_head():
        return
    if revision not in {each.revision for each in migrations.walk_revisions()}:
        raise BadInput(f"{path} was written by a newer MLflow; upgrade mlflow")
    with files.replacing(path) as draft:
        shutil.copyfile(path, draft)
        command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_uri(draft)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise _unusable(path, f"cannot be migrated ({done.stderr.strip().splitlines()[-1]})")


def _revision(path: Path) -> str:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            return str(
                database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
            )
    except sqlite3.DatabaseError as error:
        raise _unusable(path, f"cannot be read ({error})") from None


def _unusable(path: Path, how: str) -> BadInput:
    return BadInput(
        f"{path} {how}; restore it from a copy, or delete it to have it rebuilt without your notes"
    )
