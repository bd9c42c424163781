"""What stands between the HTTP server and the doors."""
