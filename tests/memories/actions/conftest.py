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
        """WITH stored AS MATERIALIZED (SELECT * FROM memory_plugin.chunk)
           INSERT INTO memory_plugin.chunk
               (tenant_id, shelf_id, memory_id, model_id, start, stop, length, signature, embedding)
           SELECT p.tenant_id, p.shelf_id, p.memory_id, p.model_id, start, stop, length, signature, embedding
           FROM stored, memories_pendingembedding p ON CONFLICT DO NOTHING;
           DELETE FROM memories_pendingembedding"""
    )
