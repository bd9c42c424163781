"""Teams, workspaces, and the grants between them."""
