from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OrgtreeConfig(AppConfig):
    name = "orgtree"

    def ready(self) -> None:
        from orgtree.core.tenancy import refuse_unbound_role

        connection_created.connect(refuse_unbound_role)
