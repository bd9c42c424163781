from tests.cast import embed_all

FIX = 'If pytest fails with "database is being accessed by other users", stop the Celery worker first.'


def context(agent, prompt=None, **fields):
    return agent.ok("POST", "/context", {"prompt": prompt, **fields})


def given(agent, prompt=None, **fields):
    return [memory["content"] for memory in context(agent, prompt, **fields)["results"]]


def test_a_teammates_fix_comes_with_the_error_and_only_once(acme):
    fix = acme.agent("lead").commit(FIX, scope="TEAM")
    embed_all()
    seo, prompt = acme.agent("seo"), "pytest says database is being accessed by other users"

    assert given(seo, prompt) == [FIX]
    assert context(seo, prompt, exclude=[fix["id"]]) == context(seo, "") == {"text": "", "results": []}
    assert "commit_memory" in context(seo)["text"]
