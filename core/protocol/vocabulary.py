"""The words by which a protocol's structures are found. A model stores them, so that it always matches the same way."""

from .document import Section


class Vocabulary(Section):
    pass
