from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "sgm_site"

    def ready(self) -> None:
        from sgm_site import celery  # noqa: F401 - makes it the app that tasks are sent through
