import functools

import pytest

from markova import tag


@pytest.fixture(scope="session")
def corpus(examples):
    return tag.read_corpus(examples / "tagged.txt")


@pytest.fixture(scope="session")
def trained(corpus):
    return functools.cache(lambda method, **options: tag.train(corpus, method, **options))


@pytest.fixture(scope="session")
def treebanks(series):
    return series.parent / "corpora"
