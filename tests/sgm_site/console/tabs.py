"""A form as a browser holds it: with its hidden fields and the values that it was opened with."""

from copy import deepcopy
from html.parser import HTMLParser
from urllib.parse import urlencode

from tests.sgm_site.console.visitors import browser, text_of

FORM = "application/x-www-form-urlencoded"


class _Forms(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.forms, self._values, self._open = [], {}, None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if tag == "form":
            self._values = {}
            self.forms.append((given.get("action"), self._values))
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            if "checked" in given:
                self._values.setdefault(name, []).append(given.get("value", "on"))
        elif tag == "input" and name:
            self._values.setdefault(name, []).append(given.get("value") or "")
        elif tag in ("select", "textarea"):
            self._open = tag, name
        elif tag == "option" and self._open and ("selected" in given or self._open[1] not in self._values):
            self._values[self._open[1]] = [given["value"]]

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._values[self._open[1]] = [data.removeprefix("\n")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def forms_in(response):
    """Those of the page's main part, each as its action and its values."""
    return _Forms(text_of(response).partition("<main")[2]).forms


class Tab:
    """The last form of a page. Sending it twice is a second click, or a reload of the answer."""

    def __init__(self, client, response, posting_to=None):
        """Of a page with many forms, it is the first that has a button for the URL `posting_to`."""
        self.client, self.response = client, response
        if posting_to:
            form = next(form for form in text_of(response).split("<form") if f'action="{posting_to}' in form)
            self.url, self.values = posting_to, _Forms(f"<form{form}").forms[0][1]
        else:
            action, self.values = forms_in(response)[-1]
            self.url = action or response.wsgi_request.get_full_path()

    @classmethod
    def of(cls, visitor, path, **query):
        return cls(visitor.client, visitor.page(path, **query))

    def send(self, follow=True, **typed):
        self.client.handler.enforce_csrf_checks = True
        try:
            response = self.client.post(self.url, urlencode(self.values | typed, doseq=True), FORM)
        finally:
            self.client.handler.enforce_csrf_checks = False
        return self.client.get(response["Location"], follow=True) if follow and "Location" in response else response

    def then(self, status=200, **typed):
        """The form on the page that answers this one."""
        response = self.send(**typed)
        assert response.status_code == status, text_of(response)[-3000:]
        return Tab(self.client, response)

    def twin(self):
        """With the cookies as they are now, for a request that is on its way at the same time."""
        client = browser()
        client.cookies = deepcopy(self.client.cookies)
        return Tab(client, self.response)
