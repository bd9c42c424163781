from typing import Any

from axes.utils import reset
from django.contrib.auth.models import User


def has_new_password(saved: User, created: bool) -> bool:
    # Django keeps a newly set password here until the save is over, and not one that it only hashed again.
    return not created and getattr(saved, "_password", None) is not None


def lift_on_new_password(instance: User, created: bool, **kwargs: Any) -> None:
    """Receives `post_save`. Failed guesses at the old password are no reason to refuse the new one."""
    if has_new_password(instance, created):
        reset(username=instance.username)
