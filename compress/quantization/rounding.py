"""The arithmetic of quantization. Every scheme for weights is symmetric, so zeros stay zero."""

import numpy as np

INT8_MAX = 127


def round_to_integers(values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (integers, scale), whose product is close to `values`. Entries along `axis` share a scale."""
    scale = np.abs(values).max(axis, keepdims=True) / np.float32(INT8_MAX)
    scale[scale == 0] = 1
    return np.rint(values / scale).astype(np.int8), scale


def rounded(values: np.ndarray, axis: int) -> np.ndarray:
    integers, scale = round_to_integers(values, axis)
    return integers * scale


def column_steps(weight: np.ndarray) -> np.ndarray:
    """Return the finest step for each column of (inputs, outputs) at which no CPU's kernel can overflow.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. They fit if the two weights' sum
    is no larger than one weight may be, which costs less than half a bit, where halving every weight costs one.
    """
    pairs = weight[: len(weight) - 1 : 2] + weight[1::2]
    peaks = np.maximum(np.abs(weight).max(0), np.abs(pairs).max(0, initial=0))
    return np.where(peaks > 0, peaks / np.float32(INT8_MAX), np.float32(1))


def smoothing_factors(input_peaks: np.ndarray, weight_peaks: np.ndarray, strength: float) -> np.ndarray:
    """Return what to multiply each input channel by, and divide its weights by (SmoothQuant).

    Only channels above the median are scaled, so that one which was quiet in the sample is never amplified.
    """
    ratio = np.maximum(input_peaks, 1e-6) ** strength / np.maximum(weight_peaks, 1e-6) ** (1 - strength)
    typical = float(np.median(ratio))
    return np.where(input_peaks > np.median(input_peaks), typical / np.maximum(ratio, typical), 1).astype(np.float32)


def relative_error(approximate: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(approximate - exact)) / max(float(np.linalg.norm(exact)), 1e-12)
