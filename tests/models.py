"""Each model of the table at a small size, with frames to train on."""

from dataclasses import replace

from amccore import Signal, generate
from amccore.contract import Examples, Validation
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from amccore.training.network import Network

SIGNAL = Signal(modulations=["bpsk", "qpsk", "16qam"], symbols=256, snr_db=12)
SMALL = {"pixels": 32, "width": 0.125, "epochs": 3, "batch_size": 12, "lr": 3e-3}


class Setup:
    def __init__(self, name, signal=SIGNAL, frames=8, **given):
        self.model, self.signal = MODELS[name], signal
        taken = {parameter.name for parameter in self.model.parameters}
        small = {key: value for key, value in SMALL.items() if key in taken}
        self.settings = with_defaults(self.model.parameters, small | given)
        self.train, self.val = self.examples("train", frames), self.examples("val", 10)

    def examples(self, split, count):
        made = generate(self.signal, count, split=split)
        return Examples(self.model.extractor(self.settings)(made), made.labels)

    def new(self, seed=0, **options):
        return build(self.model, self.signal, self.settings, seed=seed, **options)

    def fit(self, classifier):
        return classifier.fit(self.train, Validation(self.val))

    def curve(self, classifier=None):
        return [replace(epoch, seconds=0) for epoch in self.fit(classifier or self.new())]


NETWORKS = [name for name in MODELS if isinstance(Setup(name).new(), Network)]
