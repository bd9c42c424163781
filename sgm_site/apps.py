from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in
from django.db.backends.signals import connection_created


class SiteConfig(AppConfig):
    name = "sgm_site"

    def ready(self) -> None:
        from orgtree.trail.sealing import chain_locked
        from sgm_site import celery  # noqa: F401 - makes it the app that tasks are sent through
        from sgm_site.console.private_filters import name_sign_in
        from sgm_site.installation.key_check import check_keys, refuse_other_key

        connection_created.connect(refuse_other_key)
        chain_locked.connect(check_keys)
        user_logged_in.connect(name_sign_in)
