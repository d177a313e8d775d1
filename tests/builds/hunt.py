"""A campaign on the custom operators under ASan, from a seed that meets none of the conditions."""

from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.settings import Settings
from neuri.libraries.registry import registered
from neuri.libraries.torch import TorchLibrary
from neuri.process.watched import watching
from tests.builds import patches
from tests.fuzz.guided_fake import Listener

RUNS = 2500


class Unmapped(TorchLibrary):
    """PyTorch without sites of its own, which would triple the time. The watched file guides."""

    idioms = TorchLibrary.idioms._replace(modes=())  # They need what `preload` imports.

    def set_up_for(self, targets, device):
        return self

    def native_files(self):
        return []

    def load(self):
        backend = super().load()
        backend.preload = lambda: None
        return backend


def hunt(folder, strategy, seed, runs=RUNS, until=lambda status: False):
    """The campaign's last status, and its findings."""
    (folder / "seeds").mkdir(parents=True)
    (folder / "seeds" / "unfold.graph").write_text(patches.graph())
    options = {"runs": runs, "seed": seed, "strategy": strategy}
    settings = Settings(folder / "out", folder, (folder / "seeds",), ("torch.eager",), **options)
    listener = Listener(until=until)
    with watching([patches.built("asan")]), registered(Unmapped()):
        return run_campaign(settings, listener), listener.findings
