"""Turning a job's student into what ships."""

import math
from dataclasses import replace

from compress.distillation.stage import Stop
from compress.exporting.tracing import to_onnx
from compress.model.building import for_inference
from compress.quantization import stage as quantization
from compress.quantization.four_bits import CALIBRATION_TOKENS, round_to_four_bits
from compress.quantization.simulation import simulate
from compress.search.job import Job
from compress.settings import Quantize


def bundle_student(job: Job, settings: Quantize | None, until: float = math.inf) -> quantization.Quantized:
    """Export and quantize the student. With a time to train `until`, qat ignores its number of steps."""
    student = job.student.with_model(for_inference(job.student.model))
    if settings is None:
        return to_onnx(student), []
    is_teacher = job.student is job.teacher and settings.is_fused
    exported = job.exported_teacher if is_teacher else to_onnx(student, settings.is_fused)
    if settings.method == "int4":
        plan = quantization.plan(exported, job.examples, settings)
        job.clock.say("Rounding to four bits")
        four_bits = round_to_four_bits(student.model, job.sample(CALIBRATION_TOKENS))
        return quantization.follow(replace(plan, four_bits=four_bits), exported, settings)
    if settings.method != "qat":
        return quantization.quantize(exported, job.examples, settings)
    plan = quantization.plan(exported, job.examples, settings)
    stop = Stop(settings.steps if math.isinf(until) else math.inf, until)
    trained, _ = job.train(simulate(student.model, plan), stop, settings.learning_rate)
    return quantization.follow(plan, to_onnx(student.with_model(trained), fused=False), settings)
