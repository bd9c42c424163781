import logging

from django.apps import AppConfig
from django.db.models.signals import pre_save


class OAuthConfig(AppConfig):
    name = "sgm_site.oauth"
    label = "sgm_oauth"

    def ready(self) -> None:
        from oauth2_provider.models import Application

        from sgm_site.oauth.clients import allowed_schemes, digest_secret

        # The setting takes only a fixed list, and to override this in a model of our own would move every client.
        Application.get_allowed_schemes = allowed_schemes
        pre_save.connect(digest_secret, sender="oauth2_provider.Application")
        for library in ("oauth2_provider", "oauthlib"):  # they quote what callers send, codes and tokens included
            logging.getLogger(library).setLevel(logging.CRITICAL)
