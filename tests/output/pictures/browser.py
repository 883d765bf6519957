"""Chromium and Firefox behind one small client of WebDriver BiDi, which both speak."""

import base64
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

connect = pytest.importorskip("websockets.sync.client").connect

PROGRAMS = {
    "chromium": shutil.which("chromedriver"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}
TAB, ENTER = "\ue004", "\ue007"
PAPER = {"A4": (21.0, 29.7), "Letter": (21.59, 27.94)}  # centimetres
_FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
_FLAGS += " --disable-component-update --disable-sync"
# Until a view is on the screen, and has had time to follow a change of address.
_SETTLED = """(async () => {
  const pause = () => new Promise(done => setTimeout(done, 20));
  const isShown = () => !document.querySelector("nav") || document.body.dataset.address === location.hash;
  for (let tries = 0; tries < 1000 && (await pause(), !isShown()); tries++);
})()"""


@contextmanager
def opened(name, profile):
    if name == "firefox":
        options, arguments = {}, ["--headless", "--profile", profile, "--remote-debugging-port=0"]
    else:
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        flags = [*_FLAGS.split(), *as_root, f"--user-data-dir={profile}"]
        options, arguments = {"goog:chromeOptions": {"args": flags}}, ["--port=0"]
    with subprocess.Popen(
        [PROGRAMS[name], *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            lines = (
                re.search(r"(?:listening on ws://.*:|successfully on port )(\d+)", line)
                for line in process.stdout
            )
            with connect(
                f"ws://127.0.0.1:{next(filter(None, lines))[1]}/session", max_size=None, proxy=None
            ) as socket:
                browser = Browser(socket, options)
                try:
                    yield browser
                finally:
                    browser.send("browser.close" if name == "firefox" else "session.end")
        finally:
            process.terminate()


class Browser:
    def __init__(self, socket, options):
        self._socket, self._sent, self.events = socket, 0, []
        self.send("session.new", capabilities={"alwaysMatch": {"webSocketUrl": True, **options}})
        self._tab = self.send("browsingContext.create", type="tab")["context"]
        self.send(
            "session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self._tab]
        )

    def send(self, method, **parameters):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(timeout=120))).get("id") != self._sent:
            self.events.append(answer["params"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path, address="", width=1280):
        self.send("browsingContext.navigate", context=self._tab, url="about:blank", wait="complete")
        self.send("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": 900})
        self.events.clear()
        self.send("browsingContext.navigate", context=self._tab, url=path.as_uri() + address, wait="complete")
        self.run(_SETTLED)
        return self

    def go(self, address):
        self.run(f"location.hash = {json.dumps(address)}")
        self.run(_SETTLED)
        return self

    def run(self, script):
        """The value of an expression."""
        expression = f"(async () => JSON.stringify(await ({script}) ?? null))()"
        answer = self.send(
            "script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def each(self, selector, expression="e.innerText.replace(/\\s+/g, ' ').trim()"):
        """Something of each element `e` that is on the screen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter(e => e.checkVisibility())"
        return self.run(f"{found}.map(e => {expression})")

    def type(self, *keys):
        actions = [{"type": way, "value": key} for key in "".join(keys) for way in ("keyDown", "keyUp")]
        self.send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": "key", "id": "keys", "actions": actions}],
        )
        self.run(_SETTLED)

    @property
    def faults(self):
        """Errors of scripts, and requests for anything but the page itself."""
        urls = [event["request"]["url"] for event in self.events if "request" in event]
        errors = [event["text"] for event in self.events if event.get("level") == "error"]
        return errors + [url for url in urls if not url.startswith(("data:", "file:", "about:"))]

    def screenshot(self):
        return base64.b64decode(
            self.send("browsingContext.captureScreenshot", context=self._tab, origin="document")["data"]
        )

    def printed(self, paper):
        page = dict(zip(("width", "height"), PAPER[paper], strict=True))
        return base64.b64decode(
            self.send("browsingContext.print", context=self._tab, page=page, shrinkToFit=False)["data"]
        )
