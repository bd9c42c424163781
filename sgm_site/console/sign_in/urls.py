from django.urls import path
from django.views import View
from django.views.decorators.cache import never_cache

from sgm_site.console.sign_in import groups, own_proofs, password, recovering, single_sign_on
from sgm_site.console.site import scrubbed, site

FOR_ANYONE: dict[str, tuple[str, type[View]]] = {
    "login": ("login/", password.SignIn),
    "login_code": ("login/code/", password.SecondStep),
    "logout": ("logout/", password.SignOut),
    "sso": ("sso/", single_sign_on.Leave),
    "sso_callback": ("sso/callback/", single_sign_on.Return),
    "recover": ("recover/", recovering.ByCode),
    "recover_link": ("recover/<str:secret>/", recovering.ByLink),
}
SIGNED_IN: dict[str, tuple[str, type[View]]] = {
    "second_factor_on": ("account/second-factor/", own_proofs.TurnOn),
    "second_factor_off": ("account/second-factor/off/", own_proofs.TurnOff),
    "recovery_codes": ("account/recovery-codes/", own_proofs.MakeCodes),
    "account_help": ("account/help/", recovering.Help),
    "groups": ("t/<str:tenant>/people/groups/", groups.Groups),
    "group_allow": ("t/<str:tenant>/people/groups/allowed/", groups.AllowGroups),
    "group_map": ("t/<str:tenant>/people/groups/new/", groups.MapGroup),
    "group_change": ("t/<str:tenant>/people/groups/<uuid:mapping_id>/change/", groups.ChangeMapping),
    "group_unmap": ("t/<str:tenant>/people/groups/<uuid:mapping_id>/unmap/", groups.UnmapGroup),
}

urlpatterns = [
    *(path(route, scrubbed(never_cache(page.as_view())), name=name) for name, (route, page) in FOR_ANYONE.items()),
    *(path(route, scrubbed(site.admin_view(page.as_view())), name=name) for name, (route, page) in SIGNED_IN.items()),
]
