from celery import shared_task

from sgm_site.console.once import claims


@shared_task
def forget_submissions() -> None:
    claims.forget_old()
