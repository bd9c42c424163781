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


@pytest.fixture
def copy_vector(superuser_sql):
    """Gives every pending memory the one vector that is stored, without the wait for the model."""
    return lambda: superuser_sql.execute(
        """INSERT INTO memory_plugin.chunk
           SELECT (jsonb_populate_record(c, to_jsonb(p))).* FROM memory_plugin.chunk c, memories_pendingembedding p;
           DELETE FROM memories_pendingembedding"""
    )
