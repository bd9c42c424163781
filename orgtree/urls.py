from orgtree.api.views import routes
from orgtree.tenants.api import SettingsDetail
from orgtree.tokens.api import TokenDetail, TokenList, TokenRotation, WhoAmI
from orgtree.trail.api import Dismissal, EventList, TrailCheck
from orgtree.tree.api import GrantDetail, GrantList, NodeDetail, NodeList, PeerList

urlpatterns = routes(
    {
        "whoami": WhoAmI,
        "peers": PeerList,
        "nodes": NodeList,
        "nodes/<str:address>": NodeDetail,
        "tokens": TokenList,
        "tokens/<str:token_id>": TokenDetail,
        "tokens/<str:token_id>/rotate": TokenRotation,
        "grants": GrantList,
        "grants/<str:grant_id>": GrantDetail,
        "audit": EventList,
        "settings": SettingsDetail,
        "audit/verify": TrailCheck,
        "audit/dismiss": Dismissal,
    }
)
