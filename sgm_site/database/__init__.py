"""The Django backend for PostgreSQL, with connections that tell a slow server from a frozen one."""
