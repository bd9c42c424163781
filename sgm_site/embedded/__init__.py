"""The PostgreSQL and Redis that `sgm up` runs in a home, and the supervisor of its processes."""
