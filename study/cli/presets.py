"""`amcstudy init`."""

import json
import re
from pathlib import Path

from search_spaces import PRESETS
from study.cli.terminal import quoted, say, show_table
from study.errors import BadInput
from study.spec.document import suggestion


def write_preset(preset: str, to: Path) -> None:
    """List the presets, each described by its first line, and copy `preset` to the new file `to`."""
    texts = {name: path.read_text("utf-8") for name, path in PRESETS.items()}
    if preset not in texts:
        raise BadInput(f"no preset is called {preset}; {suggestion(preset, texts)}")
    show_table(["preset", "study"], ((n, t.splitlines()[0].lstrip("# ")) for n, t in texts.items()))
    say()
    if to.exists():
        raise BadInput(f"{to} exists and is left as it is; name another file with --to")
    # Under the preset's own name the edited study would meet the preset's results.
    name = (
        f"name: {json.dumps(f'my-{preset}' if to.stem == 'study' else to.stem, ensure_ascii=False)}"
    )
    to.write_text(re.sub(r"(?m)^name: \S+", lambda _: name, texts[preset]), "utf-8")
    say(f"Wrote {to} from {preset}. Edit it, then: amcstudy plan {quoted(to)}")
