"""DETR's published weights name a ResNet of timm's. transformers has the same network, so timm is not needed."""

from typing import Any

from transformers import AutoConfig

_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_PARTS = {"conv": "convolution", "bn": "normalization"}


def replace_timm(config: Any) -> dict[str, str]:
    """Change the backbone in `config`, if it is one that we know. Return how to rename its weights."""
    backbone = getattr(config, "backbone_config", None)
    depths = _DEPTHS.get(getattr(backbone, "backbone", ""))
    if depths is None or config.model_type != "detr" or config.dilation:
        return {}
    config.backbone_config = AutoConfig.for_model("resnet", depths=depths, out_features=["stage4"])
    names = {}
    for index, (timms, own) in enumerate(_PARTS.items()):
        names[rf"\.model\.{timms}1\."] = f".model.embedder.embedder.{own}."
        for stage in range(len(depths)):
            block, renamed = rf"\.model\.layer{stage + 1}\.(\d+)", rf".model.encoder.stages.{stage}.layers.\1"
            names[rf"{block}\.downsample\.{index}\."] = f"{renamed}.shortcut.{own}."
            names |= {rf"{block}\.{timms}{n + 1}\.": f"{renamed}.layer.{n}.{own}." for n in range(3)}
    return names
