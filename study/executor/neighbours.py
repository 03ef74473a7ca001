"""The other studies on a cluster, which tell each other through Ray what room they need.

Tune passes a worker on from one run to the next, so without this a study would keep the whole
cluster until it ended.
"""

import json
import time
import uuid
from dataclasses import asdict, dataclass

from ray.experimental import internal_kv

_NAMESPACE = "amcstudy-studies"
_SECONDS_ALIVE, _SECONDS_KEPT = 15.0, 120.0
"""After a study's last notice. One that was killed leaves its notice behind."""


@dataclass(frozen=True)
class Need:
    fraction: float
    """Of the cluster: what the study can use of its equal part."""
    is_unmet: bool


class Neighbours:
    def __init__(self) -> None:
        self._key = uuid.uuid4().hex.encode()
        self._seen: dict[bytes, tuple[bytes, float, bool]] = {}
        """By study: its notice, since when that has stood, and whether it was ever renewed."""

    def exchange(self, ours: Need) -> list[Need]:
        """Post this study's need, and return those of the others. Call it every few seconds."""
        notice = json.dumps([asdict(ours), uuid.uuid4().hex])
        internal_kv._internal_kv_put(self._key, notice, namespace=_NAMESPACE)
        now, before, self._seen = time.monotonic(), self._seen, {}
        for key in set(internal_kv._internal_kv_list(b"", namespace=_NAMESPACE)) - {self._key}:
            if theirs := internal_kv._internal_kv_get(key, namespace=_NAMESPACE):
                is_same = key in before and before[key][0] == theirs
                self._seen[key] = before[key] if is_same else (theirs, now, key in before)
                if now - self._seen[key][1] > _SECONDS_KEPT:
                    internal_kv._internal_kv_del(key, namespace=_NAMESPACE)
        return [
            Need(**json.loads(theirs)[0])
            for theirs, since, was_renewed in self._seen.values()
            if was_renewed and now - since < _SECONDS_ALIVE
        ]
