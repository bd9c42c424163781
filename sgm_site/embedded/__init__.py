"""The PostgreSQL and Redis that `sgm up` runs in a home, their backups, and the supervisor of its processes."""
