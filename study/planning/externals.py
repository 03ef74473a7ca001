"""All that a study file names outside itself."""

from dataclasses import dataclass

from study.planning.own_signals import OwnSignals
from study.planning.pretrained import Origins
from study.planning.references import References
from study.planning.stored import Files
from study.spec.document import Document
from study.spec.schema import StudyFile


@dataclass(frozen=True)
class Externals:
    files: Files
    references: References
    signals: OwnSignals
    origins: Origins

    @classmethod
    def read(cls, document: Document, spec: StudyFile) -> "Externals":
        references = References(document)
        signals = OwnSignals(document, spec, references)
        return cls(Files(document, spec), references, signals, Origins(document, spec.most_seeds))
