"""Whose a credential is, for choosing a queue. This admits nobody, counts as no use and leaves no event."""

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore

from orgtree.addresses import is_slug
from orgtree.people.actions import tenants_of
from sgm_site.oauth.bearer import tenant_of_bearer
from sgm_site.web.tenant_hints import Credential


def find_tenant(credential: Credential) -> int | None:
    if credential.authorization:
        return tenant_of_bearer(credential.authorization)
    if not (credential.session.isascii() and credential.session.isalnum() and is_slug(credential.slug)):
        return None
    person_id = SessionStore(credential.session).get(SESSION_KEY)
    person = User.objects.filter(pk=person_id, is_active=True).first() if person_id else None
    return tenants_of(person).filter(slug=credential.slug).values_list("pk", flat=True).first() if person else None
