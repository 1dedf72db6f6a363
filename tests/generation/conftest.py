from functools import cache

import pytest
import writers

import compress


@pytest.fixture(scope="session")
def writer(shared):
    """Give a trained model's folder, its float bundle and its INT8 one."""

    @cache
    def build(family):
        model = writers.save(writers.trained_model(family), shared / family)
        original = compress.export(model, out=shared / f"{family}-float").path
        return model, original, compress.quantize(original, out=shared / f"{family}-int8").path

    return build
