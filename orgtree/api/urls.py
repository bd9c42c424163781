from orgtree.api import events, grants, nodes, settings, tokens, trail
from orgtree.api.views import routes

urlpatterns = routes(
    {
        "whoami": tokens.WhoAmI,
        "peers": nodes.PeerList,
        "nodes": nodes.NodeList,
        "nodes/<str:address>": nodes.NodeDetail,
        "tokens": tokens.TokenList,
        "tokens/<str:token_id>": tokens.TokenDetail,
        "tokens/<str:token_id>/rotate": tokens.TokenRotation,
        "grants": grants.GrantList,
        "grants/<str:grant_id>": grants.GrantDetail,
        "audit": events.EventList,
        "settings": settings.SettingsDetail,
        "audit/verify": trail.TrailCheck,
    }
)
