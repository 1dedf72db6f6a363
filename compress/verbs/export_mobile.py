from compress.folders import Output
from compress.recipe import Recipe
from compress.results import Written
from compress.shipping.mobile import check_task, write_mobile
from compress.shipping.mobile_file import PhoneFile
from compress.shipping.mobile_parity import compare_tokenizers
from compress.sources import Source
from compress.verbs.arguments import Data
from compress.verbs.inputs import read_judging
from compress.verbs.outcome import Baseline


def export_mobile(source: Source, output: Output, data: Data | None, recipe: Recipe, fused: bool) -> Written:
    check_task(source.described.task)
    examples = None if data is None else read_judging(data, recipe, source.described)
    with output.writing() as folder:
        exported = source.exported(fused)
        write_mobile(exported, folder)
        original = exported.predictor()
        misread = compare_tokenizers(original, PhoneFile(folder).predictor(), examples)
        return Baseline.of(original, examples).check(output, zipped=False).model_copy(update={"misread": misread})
