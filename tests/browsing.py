"""What a user does in a browser, for the tests of the page."""

import os
import re
from base64 import b64encode
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 360, "height": 640}


def look(page, name):
    """Nothing may spill sideways, on a desktop or on a phone."""
    before = page.viewport_size
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        for scheme in ("dark", "light") if (folder := os.environ.get("RELIT_SCREENSHOTS")) else ():
            page.emulate_media(color_scheme=scheme)
            is_modal = page.locator("dialog[open]").count()
            path = Path(folder) / f"{name}-{device}-{scheme}.png"
            page.screenshot(path=path, full_page=not is_modal)
    page.set_viewport_size(before)


def shown(page, selector):
    return page.locator(selector).filter(visible=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label).filter(visible=True)


def go(page, name):
    link = page.get_by_role("link", name=name, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def words(text):
    """A pattern for text in which each `*` is a mark that sets a name apart."""
    return re.compile(re.escape(text).replace(r"\*", "[\u2068\u2069]"))


def choose(page, files):
    """`files` maps names to contents."""
    shown(page, "section input[type=file]").set_input_files(
        [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    )
    expect(shown(page, ".files")).to_contain_text([*files][-1])


def drop(page, paths):
    files = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
            for (const [name, text] of files) transfer.items.add(new File([bytes(text)], name));
            return transfer;
        }""",
        [(path.name, b64encode(path.read_bytes()).decode()) for path in paths],
    )
    shown(page, ".drop").dispatch_event("drop", {"dataTransfer": files})


@contextmanager
def held(page, method, route, **answer):
    """Keep a request waiting during the block. Then it goes on, or gets `answer` instead."""
    waiting, address = [], re.compile(f"/v1/{route}")
    page.route(address, lambda x: waiting.append(x) if x.request.method == method else x.fallback())
    yield
    for _ in range(3000):
        if waiting:
            break
        page.wait_for_timeout(20)
    (request,) = waiting
    request.fulfill(**answer) if answer else request.continue_()
    page.unroute(address)


def face_on(page, name):
    """The canvas's pixels, once it shows this person."""
    expect(page.locator("#person h2")).to_have_text(name)
    expect(page.locator("#person")).to_be_visible()
    expect(page.locator("#person .message")).to_have_count(0)
    picture = page.locator("#person canvas").screenshot()
    return np.array(Image.open(BytesIO(picture)).convert("RGB"), int)


def skin_share(pixels):
    return (pixels[..., 0] > pixels[..., 2] + 25).mean()


def tab_to(page, control):
    for _ in range(30):
        page.keyboard.press("Tab")
        if control.evaluate("(control) => control === document.activeElement"):
            return
    pytest.fail(f"The keyboard does not reach {control}")
