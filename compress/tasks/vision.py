"""Tasks on images. They score as their kin on texts do."""

from pathlib import Path

from compress.data.examples import Examples
from compress.data.media import IMAGE_SUFFIXES, temporary_file
from compress.data.samples import own_images
from compress.tasks.classification import Classification
from compress.tasks.embeddings import Embeddings
from compress.tasks.files import OnFiles
from compress.tasks.transcripts import DecodedTranscripts
from edge_runtime.media import read_image
from edge_runtime.text import Text


class OnImages(OnFiles):
    suffixes = IMAGE_SUFFIXES
    # Each kind of picture has neurons of its own. Smoothing by other pictures would round their weights away.
    can_smooth = False

    def decode(self, path: Path) -> object:
        return read_image(path)

    def own_examples(self) -> Examples:
        return Examples([temporary_file(image) for image in own_images()])


class ImageClassification(OnImages, Classification):
    name = "image-classification"
    head = "ImageClassification"


class ImageEmbeddings(OnImages, Embeddings):
    name = "image-embeddings"

    def inputs(self, examples: Examples) -> list[Text]:
        return examples.texts


class ImageToText(OnImages, DecodedTranscripts):
    name = "image-to-text"
    head = "ImageTextToText"
    metrics = ("cer", "wer")
