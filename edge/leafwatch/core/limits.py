"""Limits on a labelled set, a model and a result, which those who only pass one on have to know too."""

MAX_MODEL_BYTES = 32 * 2**20
MAX_CLASSES = 50
MIN_PHOTOS = 5  # of each class
MAX_PHOTOS = 50_000  # of a labelled set
MAX_LEAVES = 200  # of one photo
MAX_NAME_LENGTH = 100  # of a class, a crop or a method
