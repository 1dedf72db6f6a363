"""Tasks. Each module says how its data reads and how its outputs are scored. None imports torch."""

from compress.tasks.answering import Answering
from compress.tasks.classification import Classification
from compress.tasks.detection import Detection
from compress.tasks.embeddings import Embeddings
from compress.tasks.filling import Filling
from compress.tasks.generation import Continuation, Summarization, TextToText, Translation
from compress.tasks.multi_label import MultiLabel
from compress.tasks.regression import Regression
from compress.tasks.reranking import Reranking
from compress.tasks.speech import Transcription
from compress.tasks.spelling import Spelling
from compress.tasks.tagging import Tagging
from compress.tasks.task import Described, Task
from compress.tasks.tensors import Tensors
from compress.tasks.vision import ImageClassification, ImageEmbeddings, ImageToText
from compress.tasks.zero_shot import ZeroShot

_READING = (Classification, MultiLabel, ZeroShot, Regression, Reranking, Tagging, Answering, Embeddings, Filling)
_WRITING = (Continuation, TextToText, Translation, Summarization, Transcription)
_SEEING = (ImageClassification, ImageEmbeddings, Detection, ImageToText)
TASKS: dict[str, type[Task]] = {task.name: task for task in (*_READING, *_WRITING, *_SEEING, Spelling, Tensors)}


def task_of(model: Described) -> Task:
    return TASKS[model.task](model)
