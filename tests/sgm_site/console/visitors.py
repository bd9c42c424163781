"""People in the console, for tests."""

import html
import re

from django.contrib.auth.models import User
from django.test import Client

from orgtree.people.actions import give_role

PASSWORD = "a long enough password"


def browser():
    return Client(headers={"Host": "localhost"})


def text_of(response):
    return response.getvalue().decode()


def words_of(response):
    """What a person reads in the page's main part, on one line."""
    main = text_of(response).partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def shown_once(response, element):
    return html.unescape(re.search(rf'<pre id="{element}">(.*?)</pre>', text_of(response), re.S)[1])


def _was_unseen(response):
    return response.status_code == 409 and "was not shown" in text_of(response)


def _hidden(response, name):
    found = not response.streaming and re.search(f'name="{name}" value="([^"]+)"', text_of(response))
    return {name: found[1]} if found else {}


def send(client, url, /, previewed=False, **form):
    """Sends a form as if it had just been opened. With `previewed`, it also confirms the preview."""
    response = client.post(url, form, follow=True)
    if _was_unseen(response) and (seen := _hidden(response, "shown")):
        response = client.post(url, form := form | seen, follow=True)
    if previewed and (seen := _hidden(response, "previewed")):
        response = client.post(url, form | seen, follow=True)
    return response


class Visitor:
    """A person who has signed in. Paths that do not begin with a slash are inside their tenant."""

    def __init__(self, person, tenant):
        self.person, self.tenant, self.client = person, tenant, browser()
        self.client.force_login(person, "django.contrib.auth.backends.ModelBackend")

    @classmethod
    def of(cls, organization, name, role, nodes=(), user=""):
        person = User.objects.filter(username=name).first() or User.objects.create_user(name, password=PASSWORD)
        give_role(organization.admin, person, role, nodes, user)
        return cls(person, organization.tenant.slug)

    def url(self, path):
        return path if path.startswith("/") else f"/admin/t/{self.tenant}/{path}"

    def get(self, path, **query):
        return self.client.get(self.url(path), query)

    def post(self, path, **form):
        return send(self.client, self.url(path), **form)

    def page(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200, text_of(response)[-3000:]
        return response

    def submit(self, path, **form):
        response = self.post(path, **form)
        assert response.status_code == 200, response.context and response.context["form"].errors
        return response
