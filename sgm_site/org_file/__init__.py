"""A tenant's tree, grants and tokens as a YAML file: `sgm apply`."""
