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
        ("export", "Export", "download"),
        ("settings", "Settings", "settings"),
    ],
}
OWN_SECTIONS = [("tenants", "Tenants", "domain"), ("password_change", "Account", "account_circle")]


def navigation(person: User, tenant: Any, section: str) -> dict[str, Any]:
    def links(pages: list[tuple[str, str, str]], *arguments: str) -> list[dict[str, Any]]:
        return [
            {"title": title, "icon": icon, "link": reverse(f"admin:{name}", args=arguments)}
            | {"active": name == section, "has_permission": True}
            for name, title, icon in pages
        ]

    groups = TENANT_SECTIONS.items() if tenant else ()
    sidebar: list[dict[str, Any]] = [{"title": title, "items": links(pages, tenant.slug)} for title, pages in groups]
    sidebar.append({"separator": bool(tenant), "items": links(OWN_SECTIONS)})
    switcher = [
        {"title": known.name, "icon": "check" if known == tenant else "domain"}
        | {"link": reverse("admin:overview", args=[known.slug])}
        for known in tenants_of(person)[:SWITCHER_TENANTS]
    ]
    switcher.append({"title": "All tenants", "icon": "list", "link": reverse("admin:tenants")})
    role = "operator" if person.is_superuser else tenant and tenant.role
    return {
        "sidebar_navigation": sidebar,
        "site_dropdown": switcher,
        "site_header": tenant.name if tenant else "SGM",
        "site_subheader": f"{tenant.slug} · {role}" if tenant else "Shared Global Memory",
        "current_section": next((item for group in sidebar for item in group["items"] if item["active"]), None),
    }
