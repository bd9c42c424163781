from django.apps import AppConfig
from django.core.signals import request_started
from django.db.backends.signals import connection_created


class OrgtreeConfig(AppConfig):
    name = "orgtree"

    def ready(self) -> None:
        from orgtree.acting.tenancy import refuse_unbound_role
        from orgtree.digests import refresh_keys
        from orgtree.people.actions import end_with_team
        from orgtree.people.connections import end_lost_connections
        from orgtree.sign_in.groups import follow_deletion
        from orgtree.tokens.actions import delete_with_home
        from orgtree.tree.nodes import home_deleting, node_moved

        connection_created.connect(refuse_unbound_role)
        request_started.connect(refresh_keys)
        home_deleting.connect(delete_with_home)
        home_deleting.connect(follow_deletion)
        home_deleting.connect(end_with_team)
        node_moved.connect(end_lost_connections)
