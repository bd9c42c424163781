from celery import shared_task

from sgm_site.console.one_time_keys import forget_old


@shared_task
def forget_submissions() -> None:
    forget_old()
