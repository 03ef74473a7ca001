"""What a study may vary: domains, spaces of them, and the preset studies."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
