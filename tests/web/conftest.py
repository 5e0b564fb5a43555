import os
import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from ..helpers import PASSWORD, new_user

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def open_tab(browser):
    """The test fails if a script throws, breaks the content policy, or asks another host."""
    contexts, faults = [], []

    def make(url, user=None, **options):
        contexts.append(context := browser.new_context(base_url=url, **{"locale": "en"} | options))
        if user:
            given = {"name": user["name"], "password": PASSWORD}
            assert context.request.post("/sign-in", data=given).ok
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        tab.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent))
        tab.on("dialog", lambda question: question.accept())
        return tab

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(open_tab, server, api):
    """Signed in as an admin of the organization that `api` acts for."""
    return open_tab(server.url, new_user(api))


@pytest.fixture
def signed_in(server):
    """Makes a plain HTTP client that holds a user's cookie and token."""

    def make(user, password=PASSWORD):
        client = httpx.Client(base_url=server.url, timeout=90, trust_env=False)
        client.post(
            "/sign-in", json={"name": user["name"], "password": password}
        ).raise_for_status()
        token = re.search(r'csrf-token" content="(\w+)"', client.get("/account").text)[1]
        client.headers["X-CSRF-Token"] = token
        return client

    return make
