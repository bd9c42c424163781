import psycopg
from django.apps import AppConfig
from django.db.models.signals import post_migrate
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper, HalfVectorDumper


class MemoriesConfig(AppConfig):
    name = "memories"

    def ready(self) -> None:
        from memories.actions.erase import erase_with_node
        from memories.actions.tenants import erase_with_tenant
        from memories.embedding.serving import choose_first_model
        from orgtree.tenants.actions import tenant_deleting
        from orgtree.tree.nodes import node_deleting

        for dumper in (HalfVectorDumper, HalfVectorBinaryDumper):  # the last is the default
            psycopg.adapters.register_dumper(HalfVector, dumper)
        node_deleting.connect(erase_with_node)
        tenant_deleting.connect(erase_with_tenant)
        post_migrate.connect(choose_first_model, sender=self)
