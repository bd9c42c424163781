"""The OpenID Connect provider. django-allauth speaks the protocol, and hands over before it would touch an account."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from orgtree.addresses import MAX_NAME
from orgtree.api.fields import UNSTORABLE
from orgtree.digests import decrypt, encrypt
from orgtree.models.people import MAX_SUBJECT
from orgtree.sign_in.identities import Claims
from sgm_site.console.site import public_url

logger = logging.getLogger(__name__)

# A provider that hangs must not take all three of the threads that visitors get.
_turns = threading.BoundedSemaphore(2)


class Failure(Exception):
    """With the words for a page."""

    title, status = "The identity provider is not available", 503
    advice = "It gave no answer, or one that SGM cannot use. Try again in a moment. The server's log has the cause."


class Declined(Failure):
    title, status = "The identity provider did not sign you in", 403
    advice = "You cancelled, or it does not let you use SGM."


class Stale(Failure):
    title, status = "This sign-in has expired", 400
    advice = "It was used already, took over ten minutes, or began in another browser. Sign in again."


class _Vouched(Exception):
    def __init__(self, login: SocialLogin) -> None:
        self.login = login


def send_to_provider(request: HttpRequest, **kept: str) -> HttpResponse:
    """What is `kept` waits in the session for the answer. It may hold an invitation's secret."""
    with _asking():
        data = {name: encrypt(value) for name, value in kept.items()}
        return _Provider(request).redirect(request, AuthProcess.LOGIN, data=data)


def read_answer(request: HttpRequest) -> tuple[Claims, dict[str, str]]:
    with _asking():
        try:
            OAuth2CallbackView.adapter_view(_Provider(request).get_oauth2_adapter(request))(request)
        except _Vouched as vouched:
            with suppress(InvalidToken):  # its key has gone since the sign-in began
                kept = {name: decrypt(value) for name, value in vouched.login.state["data"].items()}
                return _claims(vouched.login.account.extra_data), kept
    raise Stale


class Hooks(DefaultSocialAccountAdapter):
    """Each leaves allauth's flow, so none of its pages shows and it signs nobody up."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        raise _Vouched(sociallogin)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        if exception:
            raise Failure from exception
        if "state" not in extra_context:
            raise Stale
        if error == AuthError.CANCELLED:
            raise Declined
        raise _unusable("it sent an error in place of a code; check SGM_OIDC_SCOPES and the client's settings")


class _Client(OpenIDConnectOAuth2Adapter):
    def get_provider(self) -> OpenIDConnectProvider:
        return _Provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return public_url(request, reverse("admin:sso_callback"))


class _Provider(OpenIDConnectProvider):
    oauth2_adapter_class = _Client

    def __init__(self, request: HttpRequest) -> None:
        options = {
            "server_url": f"{settings.SGM_OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
            "scope": ["openid", *settings.SGM_OIDC_SCOPES],
            "oauth_pkce_enabled": True,
        }
        client = {"client_id": settings.SGM_OIDC_CLIENT_ID, "secret": settings.SGM_OIDC_CLIENT_SECRET}
        super().__init__(request, SocialApp(provider=self.id, provider_id="sso", settings=options, **client))

    # `identities` finds the account. allauth is shown nothing to find one by, and so has no claim to trip over.
    def extract_uid(self, data: dict[str, Any]) -> str:
        return "unused"

    def extract_common_fields(self, data: dict[str, Any]) -> dict[str, str]:
        return {}

    def extract_email_addresses(self, data: dict[str, Any]) -> list[Any]:
        return []


@contextmanager
def _asking() -> Iterator[None]:
    if not _turns.acquire(blocking=False):
        raise _unusable("too many requests are waiting for it")
    try:
        try:
            yield
        except (OSError, AttributeError, LookupError, TypeError, ValueError) as error:  # no answer, or a malformed one
            raise Failure from error
    except Failure as failure:
        if failure.__cause__:
            logger.warning("Single sign-on failed; check the SGM_OIDC settings", exc_info=failure.__cause__)
        raise
    finally:
        _turns.release()


def _claims(answers: dict[str, Any]) -> Claims:
    """allauth has checked the ID token's audience, its expiry, and its issuer against the provider's own document."""
    token, user_info = answers.get("id_token", {}), answers["userinfo"]
    if str(token.get("iss")).rstrip("/") != settings.SGM_OIDC_ISSUER.rstrip("/"):
        raise _unusable("it sent no ID token, or one whose issuer is not SGM_OIDC_ISSUER")
    if not _is_text(token.get("sub"), MAX_SUBJECT) or user_info.get("sub") != token["sub"]:
        raise _unusable("its subject is malformed, or differs between the ID token and the user info")
    names = [(token | user_info).get(claim) for claim in ("preferred_username", "email", "name", "sub")]
    name = next(name for name in names if _is_text(name, MAX_SUBJECT))
    return Claims(token["iss"], token["sub"], name, _groups(user_info, token))


def _groups(user_info: dict[str, Any], token: dict[str, Any]) -> list[str] | None:
    """None if they are unknown. A claim that is simply missing is how most providers say that there are none."""
    claim = settings.SGM_OIDC_GROUPS_CLAIM
    value = user_info.get(claim)
    if _is_withheld(claim, user_info) or (not value and _is_withheld(claim, token)):
        return None
    value = token.get(claim) if value is None else value
    if value in (None, []):
        return []
    names = [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]
    return [name for name in names if _is_text(name, MAX_NAME)] if names else None


def _is_withheld(claim: str, answer: dict[str, Any]) -> bool:
    """OpenID Connect names a claim that is kept elsewhere in `_claim_names`. Entra has two more ways to say it."""
    elsewhere = answer.get("_claim_names") or {}
    if not isinstance(elsewhere, dict | list) or claim in elsewhere:
        return True
    # Entra can send the groups under another name, and still says that it is `groups` that it left out.
    return not answer.get(claim) and bool("groups" in elsewhere or answer.get("hasgroups") or "groups:src1" in answer)


def _is_text(value: object, longest: int) -> bool:
    return isinstance(value, str) and 0 < len(value) <= longest and not UNSTORABLE.search(value)


def _unusable(cause: str) -> Failure:
    logger.warning("Single sign-on failed at the provider: %s", cause)
    return Failure()
