import json


def exported(api, query=""):
    response = api.request("GET", f"/export{query}")
    assert response.status_code == 200, response.content
    return [json.loads(line) for line in response.getvalue().decode().splitlines()]


def memories(lines):
    return [line for line in lines if line["type"] == "memory"]


def stored(organization, *fields):
    """Every version in the tenant, oldest first: its content, or these fields."""
    found = memories(exported(organization.auditor))
    return [tuple(line[name] for name in fields) if fields else line["content"] for line in found]
