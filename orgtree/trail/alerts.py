from orgtree.trail.activity import recent_cap_refusal  # noqa: F401
from orgtree.trail.checks import failed_check  # noqa: F401
