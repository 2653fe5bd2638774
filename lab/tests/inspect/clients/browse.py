"""Has Chromium send its second argument in a request and in a WebSocket message."""

import os
import sys

from playwright.sync_api import sync_playwright

SCRIPT = """async (value) => {
    const answer = await fetch("https://browser.plain.example.com:7443/", {method: "POST", body: btoa(value)});
    const socket = new WebSocket("wss://browser-socket.plain.example.com:7444/");
    socket.onopen = () => socket.send(value);
    await new Promise((done) => socket.onclose = done);
    return answer.text();
}"""

with sync_playwright() as playwright:
    trust = f"--ignore-certificate-errors-spki-list={os.environ['PINGLESS_SPKI']}"
    page = playwright.chromium.launch(executable_path=sys.argv[1], args=[trust]).new_page()
    page.goto("https://browser.plain.example.com:7443/")
    print(page.evaluate(SCRIPT, sys.argv[2]), end="")
