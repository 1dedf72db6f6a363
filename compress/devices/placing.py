"""Putting a model where a verb was asked to run it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from compress.devices import worker
from compress.devices.connection import Here, RemoteGraph
from compress.devices.emulator import emulating
from compress.devices.ssh import over_ssh
from compress.errors import CompressError, InputError
from compress.measure.machine import cpu_name
from compress.sources import Source
from compress.tasks import Described, task_of
from edge_runtime import Generator, Predictor
from edge_runtime.cache import Decoder
from edge_runtime.graph import Graph
from edge_runtime.text import Text


class Placed(NamedTuple):
    model: Predictor
    where: str | None
    """Unless it is this machine."""


def reach(on: str | None, emulate: str | None = None) -> AbstractContextManager[Here]:
    if on and emulate:
        raise InputError("Give either --on or --emulate, not both.")
    return over_ssh(on) if on else emulating(emulate) if emulate else nullcontext(Here())


def check_can_travel(model: Described) -> None:
    if task_of(model).reads_files:
        raise InputError("--on and --emulate send only text. For any other input, run compress on the device itself.")


@contextmanager
def as_bundle(source: Source) -> Iterator[Path]:
    """A PyTorch model or an ONNX file becomes a bundle for as long as it is needed."""
    if source.kind == "bundle" and source.prefix is None:
        yield Path(source.model)
        return
    with TemporaryDirectory() as scratch:
        source.exported().save(Path(scratch))
        yield Path(scratch)


class Bundles(ExitStack):
    """Each source is exported when its bundle is first needed, and only once."""

    def __init__(self) -> None:
        super().__init__()
        self._folders: dict[int, Path] = {}

    def of(self, source: Source) -> Path:
        if id(source) not in self._folders:
            self._folders[id(source)] = self.enter_context(as_bundle(source))
        return self._folders[id(source)]


@contextmanager
def placed(
    folder: Callable[[], Path], model: Predictor, texts: list[Text], on: str | None, emulate: str | None
) -> Iterator[Placed]:
    """Yield the model with its graph on the device, whose tokenizer has been seen to read `texts` as ours does."""
    if not (on or emulate):
        yield Placed(model, None)
        return
    check_can_travel(model)
    with reach(on, emulate) as device:
        bundle = device.put(folder())
        if device.call(worker.digest_of_tokens, bundle, texts) != worker.digest_tokens(model, texts):
            raise CompressError("The device's tokenizer gives other ids than this machine's. Install the same version.")
        graph: Graph = RemoteGraph(device, bundle)
        if isinstance(model, Generator):
            encoder = model.graph.encoder and RemoteGraph(device, bundle, is_encoder=True)
            graph = Decoder(graph, encoder, model.graph.shapes)
        remote = model.on(graph)
        remote.batch_tokens = model.batch_tokens
        yield Placed(remote, f"emulated {emulate}" if emulate else f"{device.call(cpu_name)}, over SSH")
