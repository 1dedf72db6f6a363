"""Turning a job's student into what ships."""

import math

from compress.distillation.stage import Stop
from compress.exporting.bundles import Exported
from compress.exporting.tracing import to_onnx
from compress.model.building import for_inference
from compress.quantization import stage as quantization
from compress.quantization.simulation import simulate
from compress.search.job import Job
from compress.settings import Quantize


def bundle_student(job: Job, settings: Quantize | None, until: float = math.inf) -> quantization.Quantized:
    """Export and quantize the student. With a time to train `until`, qat ignores its number of steps."""
    model, interface = for_inference(job.student.model), job.student.interface
    if settings is None:
        return Exported(to_onnx(model), interface), []
    exported = Exported(to_onnx(model, quantization.is_fused(settings)), interface)
    if settings.method != "qat":
        return quantization.quantize(exported, job.examples, settings)
    plan = quantization.plan(exported, job.examples, settings)
    stop = Stop(settings.steps if math.isinf(until) else math.inf, until)
    job.prepare_lessons(stop.steps)
    trained, _ = job.train(simulate(model, plan), stop)
    return quantization.follow(plan, Exported(to_onnx(trained, fused=False), interface), settings)
