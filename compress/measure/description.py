"""What a model is made of."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compress.folders import EXPORT_FILE
from compress.measure.footprint import folder_bytes
from compress.results import Description
from compress.shipping.mobile_file import PhoneFile
from compress.sources import Source
from edge_runtime.manifest import MANIFEST_FILE

if TYPE_CHECKING:
    from compress.exporting.bundles import Exported
    from compress.model.architecture import LayerSize
    from compress.model.checkpoint import Checkpoint


def describe(source: Source) -> Description:
    if source.is_trainable:
        description = describe_checkpoint(source.checkpoint)
    elif source.kind in ("torchscript", "mobile"):
        model = source.predictor()
        precision = (
            model.graph.facts["precision"] if isinstance(model.graph, PhoneFile) else precision_of(Path(source.model))
        )
        facts: dict[str, Any] = {"task": model.task, "labels": model.labels, "max_length": model.encoder.max_length}
        description = Description(kind=source.kind, precision=precision, **facts)
    else:
        description = describe_exported(source.exported())
    description.kind = source.kind
    if source.kind not in ("live", "module") and (path := Path(source.model)).exists():
        description.size_mb = folder_bytes(path) / 1e6
    return description


def precision_of(folder: Path) -> str:
    """Of a bundle, or of a TorchScript folder."""
    file = next(path for path in (folder / MANIFEST_FILE, folder / EXPORT_FILE) if path.exists())
    return str(json.loads(file.read_bytes())["precision"])


def describe_checkpoint(checkpoint: Checkpoint) -> Description:
    from compress.model.building import block_matrices, count_parameters

    model, interface = checkpoint.model, checkpoint.interface
    matrices = [layer.weight for layer in block_matrices(model).values()]
    return Description(
        kind="checkpoint",
        task=interface.task,
        labels=list(interface.labels),
        max_length=interface.max_length,
        precision="fp32",
        parameters=count_parameters(model),
        vocabulary=model.architecture.vocabulary if interface.tokenizer_json else None,
        hidden=model.architecture.hidden,
        head_size=model.architecture.head_size,
        layers=[
            _sizes(layer, stack.architecture.group) for stack in model.stacks for layer in stack.architecture.layers
        ],
        zeros=sum(int((weight == 0).sum()) for weight in matrices) / max(sum(w.numel() for w in matrices), 1),
    )


def _sizes(layer: LayerSize, group: int) -> dict[str, int]:
    crossing = {} if layer.cross_heads is None else {"cross_heads": layer.cross_heads}
    return {"heads": layer.heads * group, "ffn": layer.ffn, **crossing}


def describe_exported(exported: Exported) -> Description:
    graph, interface = exported.graph.graph, exported.interface
    return Description(
        kind="bundle",
        task=interface.task,
        labels=list(interface.labels),
        max_length=interface.max_length,
        precision=exported.precision,
        parameters=sum(
            value.const_value.size for value in graph.initializers.values() if value.const_value is not None
        ),
        vocabulary=interface.encoder.tokenizer.get_vocab_size() if interface.tokenizer_json else None,
        operators=dict(Counter(node.op_type for node in graph).most_common()),
    )
