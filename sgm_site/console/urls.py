from django.contrib.auth.views import LogoutView
from django.urls import path, re_path
from django.views.decorators.cache import never_cache

from sgm_site.console.page import NoSuchPage, Page
from sgm_site.console.pages import (
    account,
    audit,
    curating,
    erasing,
    export,
    grants,
    memories,
    namespaces,
    overview,
    people,
    readers,
    recall,
    settings,
    tenants,
    tokens,
    tree,
)
from sgm_site.console.site import scrubbed, site

app_name = "admin"

PAGES: dict[str, tuple[str, type[Page]]] = {
    "index": ("", tenants.Start),
    "password_change": ("account/", account.Account),
    "tenants": ("tenants/", tenants.Tenants),
    "tenant_new": ("tenants/new/", tenants.NewTenant),
    "tenant_trail": ("tenants/deleted/<int:tenant_id>/audit.csv", tenants.DeletedTrail),
}
TENANT_PAGES: dict[str, tuple[str, type[Page]]] = {
    "overview": ("", overview.Overview),
    "tenant_suspend": ("suspend/", tenants.Suspend),
    "tenant_resume": ("resume/", tenants.Resume),
    "tenant_delete": ("delete/", tenants.DeleteTenant),
    "tree": ("tree/", tree.TreePage),
    "node_new": ("tree/new/", tree.NewNode),
    "node": ("tree/<str:address>/", tree.NodePage),
    "node_rename": ("tree/<str:address>/rename/", tree.Rename),
    "node_move": ("tree/<str:address>/move/", tree.Move),
    "node_archive": ("tree/<str:address>/archive/", tree.Archive),
    "node_restore": ("tree/<str:address>/restore/", tree.Restore),
    "node_delete": ("tree/<str:address>/delete/", tree.DeleteNode),
    "tokens": ("tokens/", tokens.Tokens),
    "token_new": ("tokens/new/", tokens.NewToken),
    "token": ("tokens/<uuid:token_id>/", tokens.TokenPage),
    "token_change": ("tokens/<uuid:token_id>/change/", tokens.ChangeToken),
    "token_rotate": ("tokens/<uuid:token_id>/rotate/", tokens.Rotate),
    "token_revoke": ("tokens/<uuid:token_id>/revoke/", tokens.Revoke),
    "token_erase": ("tokens/<uuid:token_id>/erase/", erasing.EraseByToken),
    "grants": ("grants/", grants.Grants),
    "grant_new": ("grants/new/", grants.NewGrant),
    "grant_change": ("grants/<uuid:grant_id>/change/", grants.ChangeGrant),
    "grant_withdraw": ("grants/<uuid:grant_id>/withdraw/", grants.Withdraw),
    "memories": ("memories/", memories.Memories),
    "memory_new": ("memories/new/", memories.WriteFact),
    "memory": ("memories/<uuid:memory_id>/", memories.MemoryPage),
    "memory_readers": ("memories/<uuid:memory_id>/readers/", readers.WhoCouldRead),
    "memory_correct": ("memories/<uuid:memory_id>/correct/", memories.Correct),
    "memory_pin": ("memories/<uuid:memory_id>/pin/", curating.Pin),
    "memory_unpin": ("memories/<uuid:memory_id>/unpin/", curating.Unpin),
    "memory_move": ("memories/<uuid:memory_id>/move/", curating.Move),
    "memory_retract": ("memories/<uuid:memory_id>/retract/", curating.Retract),
    "memory_erase": ("memories/<uuid:memory_id>/erase/", memories.EraseMemory),
    "erase_place": ("erase/", erasing.ErasePlace),
    "erase_user": ("erase/user/", erasing.EraseUser),
    "erase_everything": ("erase/everything/", erasing.EraseEverything),
    "namespaces": ("namespaces/", namespaces.Namespaces),
    "namespace_expiry": ("namespaces/expiry/", namespaces.SetExpiry),
    "recall": ("recall/", recall.RecallAs),
    "audit": ("audit/", audit.Trail),
    "audit_csv": ("audit.csv", audit.Download),
    "audit_verify": ("audit/verify/", audit.Verify),
    "event": ("audit/<uuid:event_id>/", audit.EventPage),
    "export": ("export/", export.Export),
    "settings": ("settings/", settings.Settings),
    "settings_change": ("settings/change/", settings.ChangeSettings),
    "caps_change": ("settings/caps/", settings.ChangeCaps),
    "people": ("people/", people.People),
    "person_invite": ("people/invite/", people.Invite),
    "person_uninvite": ("people/invitations/<uuid:invitation_id>/withdraw/", people.Uninvite),
    "person_change": ("people/<uuid:membership_id>/change/", people.ChangeRole),
    "person_remove": ("people/<uuid:membership_id>/remove/", people.Remove),
}

urlpatterns = [
    path("login/", scrubbed(account.SignIn.as_view()), name="login"),
    path("logout/", scrubbed(LogoutView.as_view(next_page="admin:login")), name="logout"),
    path("join/<str:secret>/", scrubbed(never_cache(account.Join.as_view())), name="join"),
    *(
        path(prefix + route, scrubbed(site.admin_view(page.as_view())), name=name)
        for prefix, pages in (("", PAGES), ("t/<str:tenant>/", TENANT_PAGES))
        for name, (route, page) in pages.items()
    ),
    re_path("", scrubbed(site.admin_view(NoSuchPage.as_view()))),
]
