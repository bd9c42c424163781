from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_save


class OrgtreeConfig(AppConfig):
    name = "orgtree"

    def ready(self) -> None:
        from orgtree.core.tenancy import refuse_unbound_role
        from orgtree.people.lockouts import lift_on_new_password
        from orgtree.tokens.actions import delete_with_home
        from orgtree.tree.nodes import home_deleting

        connection_created.connect(refuse_unbound_role)
        home_deleting.connect(delete_with_home)
        post_save.connect(lift_on_new_password, sender="auth.User")
