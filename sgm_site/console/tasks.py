from celery import shared_task

from sgm_site.console.once.middleware import forget_old


@shared_task
def forget_submissions() -> None:
    forget_old()
