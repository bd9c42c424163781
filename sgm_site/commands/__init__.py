"""Commands that begin before Django is set up. Each is a function, whose arguments `sgm_site.cli` parses."""
