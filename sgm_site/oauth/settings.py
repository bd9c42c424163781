"""The toolkit's settings. `sgm_site.settings` imports this before any app is loaded."""

import secrets
from typing import Any

READ, WRITE, SHARE = "read", "write", "share"
ACCESS_PREFIX, REFRESH_PREFIX = "sgm_oauth_", "sgm_refresh_"
# The warning is about the scheme http, which `clients.may_redirect_to` allows for loopback addresses alone.
SILENCED_CHECKS = ["oauth2_provider.W008"]


def toolkit_settings(public_url: str) -> dict[str, Any]:
    return {
        "OIDC_ISS_ENDPOINT": public_url,  # the issuer; when it is empty, the request's Host
        "OAUTH2_SERVER_CLASS": "oauthlib.oauth2.WebApplicationServer",  # has only the two grants below
        "OAUTH2_VALIDATOR_CLASS": "sgm_site.oauth.validator.Validator",
        "OAUTH2_BACKEND_CLASS": "sgm_site.oauth.parameters.Backend",
        "OAUTH2_GRANT_TYPES_SUPPORTED": ["authorization_code", "refresh_token"],
        "OAUTH2_RESPONSE_TYPES_SUPPORTED": ["code"],
        "OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED": ["none", "client_secret_basic", "client_secret_post"],
        "OAUTH2_PROTECTED_RESOURCE_NAME": "SGM",
        "SCOPES": {READ: "Recall memories", WRITE: "Commit memories", SHARE: "Share memories with the team"},
        "ALLOW_LOCALHOST_LOOPBACK": True,
        # Tokens
        "ACCESS_TOKEN_GENERATOR": lambda request: ACCESS_PREFIX + secrets.token_hex(24),
        "REFRESH_TOKEN_GENERATOR": lambda request: REFRESH_PREFIX + secrets.token_hex(24),
        "AUTHORIZATION_CODE_EXPIRE_SECONDS": 60,
        "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
        "REFRESH_TOKEN_EXPIRE_SECONDS": 30 * 24 * 3600,
        "REFRESH_TOKEN_REUSE_PROTECTION": True,  # keeps used ones for as long, so that a late use is noticed
        "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
        "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
        "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
        "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
        "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
        "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
        # Clients
        "DCR_ENABLED": True,
        "DCR_REGISTRATION_PERMISSION_CLASSES": ["oauth2_provider.dcr.AllowAllDCRPermission"],
        "CIMD_ENABLED": True,
        "CIMD_METADATA_FETCHER": "sgm_site.oauth.documents.Fetcher",
        "CIMD_REGISTRATION_PERMISSION_CLASSES": ["sgm_site.oauth.documents.ForPeopleOnly"],
        "CIMD_FETCH_TIMEOUT_SECONDS": 5,
        "CIMD_MAX_CONCURRENT_FETCHES": 2,  # each holds one of a process's few threads
    }
