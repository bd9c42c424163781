"""What every REST route shares: input rules, errors and the OpenAPI description."""
