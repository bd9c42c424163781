from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OrgtreeConfig(AppConfig):
    name = "orgtree"

    def ready(self) -> None:
        from orgtree.core.tenancy import refuse_unbound_role
        from orgtree.tokens.actions import delete_with_home
        from orgtree.tree.nodes import home_deleting

        connection_created.connect(refuse_unbound_role)
        home_deleting.connect(delete_with_home)
