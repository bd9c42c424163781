import pytest

from tests.memories.prepared import GRANITE, MINILM, encoder


@pytest.fixture
def use_model():
    """For a database with no vectors yet."""
    from memories.models import EmbeddingModel  # Django is not set up when this file is read

    def use(name):
        encoder(name)
        EmbeddingModel.objects.update(name=name)

    yield use
    use(GRANITE)


@pytest.fixture(params=[GRANITE, MINILM])
def either_model(request, use_model):
    use_model(request.param)


@pytest.fixture
def minilm(use_model):
    """It knows some terse English paraphrases that the default model misses, such as a pallet for cargo."""
    use_model(MINILM)
