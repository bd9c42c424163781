from orgtree.api import grants, nodes, settings, tokens, trail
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
        "settings": settings.SettingsDetail,
        "audit/verify": trail.TrailCheck,
    }
)
