from orgtree.api.views import routes
from orgtree.tenants import settings_api
from orgtree.tokens.api import TokenDetail, TokenList, TokenRotation, WhoAmI
from orgtree.trail import checks_api, events_api
from orgtree.tree import grants_api, nodes_api

urlpatterns = routes(
    {
        "whoami": WhoAmI,
        "peers": nodes_api.PeerList,
        "nodes": nodes_api.NodeList,
        "nodes/<str:address>": nodes_api.NodeDetail,
        "tokens": TokenList,
        "tokens/<str:token_id>": TokenDetail,
        "tokens/<str:token_id>/rotate": TokenRotation,
        "grants": grants_api.GrantList,
        "grants/<str:grant_id>": grants_api.GrantDetail,
        "audit": events_api.EventList,
        "settings": settings_api.SettingsDetail,
        "audit/verify": checks_api.TrailCheck,
        "audit/dismiss": checks_api.Dismissal,
    }
)
