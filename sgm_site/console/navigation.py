"""The sidebar and the tenant switcher, in the form that Unfold's templates take."""

from typing import Any

from django.contrib.auth.models import User
from django.urls import reverse

from orgtree.people.actions import tenants_of

SWITCHER_TENANTS = 12
# By group: a page's name, title and Material Symbols icon.
TENANT_SECTIONS = {
    "": [("overview", "Overview", "space_dashboard")],
    "Memory": [
        ("memories", "Memories", "neurology"),
        ("context", "Context", "forum"),
        ("health", "Health", "monitor_heart"),
        ("proposals", "Proposals", "rule"),
        ("namespaces", "Namespaces", "folder"),
        ("recall", "Recall as", "manage_search"),
    ],
    "Access": [
        ("tree", "Org tree", "account_tree"),
        ("tokens", "Tokens", "key"),
        ("grants", "Grants", "share"),
        ("people", "People", "group"),
    ],
    "Oversight": [
        ("audit", "Audit", "receipt_long"),
        ("import", "Import", "upload"),
        ("export", "Export", "download"),
        ("settings", "Settings", "settings"),
    ],
    "Yours": [("own", "My memories", "neurology"), ("clients", "My clients", "cable")],
}
EVERY = {name for pages in TENANT_SECTIONS.values() for name, *_ in pages}
SHOWN_TO = {
    "operator": EVERY - {"own"},
    "admin": EVERY - {"own"},
    "auditor": EVERY - {"own", "clients", "import"},
    "lead": EVERY - {"own", "recall", "people", "settings"},
    "member": {"own", "clients"},
}
OWN_SECTIONS = [("tenants", "Tenants", "domain"), ("password_change", "Account", "account_circle")]


def navigation(person: User, tenant: Any, section: str) -> dict[str, Any]:
    def links(pages: list[tuple[str, str, str]], *arguments: str) -> list[dict[str, Any]]:
        return [
            {"title": title, "icon": icon, "link": reverse(f"admin:{name}", args=arguments)}
            | {"active": name == section, "has_permission": True}
            for name, title, icon in pages
        ]

    role = "operator" if person.is_superuser else tenant and tenant.role
    sidebar: list[dict[str, Any]] = [
        {"title": title, "items": links(shown, tenant.slug)}
        for title, pages in (TENANT_SECTIONS.items() if tenant else ())
        if (shown := [page for page in pages if page[0] in SHOWN_TO[role]])
    ]
    sidebar.append({"separator": bool(tenant), "items": links(OWN_SECTIONS)})
    switcher = [
        {"title": known.slug if known.name == known.slug else f"{known.slug} · {known.name}"}
        | {"icon": "check" if known == tenant else "domain", "link": reverse("admin:overview", args=[known.slug])}
        for known in tenants_of(person)[:SWITCHER_TENANTS]
    ]
    switcher.append({"title": "All tenants", "icon": "list", "link": reverse("admin:tenants")})
    return {
        "sidebar_navigation": sidebar,
        "site_dropdown": switcher,
        "site_header": tenant.name if tenant else "SGM",
        "site_subheader": f"{tenant.slug} · {role}" if tenant else "Shared Global Memory",
        "current_section": next((item for group in sidebar for item in group["items"] if item["active"]), None),
    }
