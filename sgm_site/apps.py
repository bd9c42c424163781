from django.apps import AppConfig
from django.db.backends.signals import connection_created


class SiteConfig(AppConfig):
    name = "sgm_site"

    def ready(self) -> None:
        from sgm_site import celery  # noqa: F401 - makes it the app that tasks are sent through
        from sgm_site.installation.startup import refuse_other_key

        connection_created.connect(refuse_other_key)
