from orgtree.core.api.views import routes
from orgtree.tenants import settings_api as settings
from orgtree.tokens import api as tokens
from orgtree.trail import checks_api as trail
from orgtree.trail import events_api as events
from orgtree.tree import grants_api as grants
from orgtree.tree import nodes_api as nodes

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
