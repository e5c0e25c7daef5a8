"""The page in headless Chromium. Screenshots go to the folder that RELIT_SCREENSHOTS names."""

import os
import re
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from relit.io.scan import write_scan
from relit.server.tokens import Role

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
NAME = '<img src=x onerror="alert(1)"> Zoë/../李'
DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 360, "height": 740}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser(portraits, tmp_path_factory):
    """Its camera shows Eileen."""
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    Image.open(portraits["eileen"]).save(film, "JPEG", quality=95)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser, service):
    """Fails the test on a script's error, a breach of policy, or a request to another site."""
    faults = []

    def note(text):
        if not text.startswith(("Failed to load resource", service.url, f"blob:{service.url}")):
            faults.append(text)

    page = browser.new_page(viewport=DESKTOP)
    page.set_default_timeout(120_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and note(message.text))
    page.on("request", lambda request: note(request.url))
    page.goto(service.url)
    yield page
    page.close()
    assert not faults


def look(page, name):
    """Nothing may spill sideways, on a desktop or on a phone."""
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("RELIT_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{device}.png", full_page=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    button(page, "Sign in").click()


def choose(page, section, content):
    file = {"name": "photo.png", "mimeType": "image/png", "buffer": content}
    page.locator(f"#{section} input[type=file]").set_input_files(file)


def drop(page, section, paths):
    files = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, text] of files)
                transfer.items.add(new File([Uint8Array.from(text, (c) => c.charCodeAt(0))], name));
            return transfer;
        }""",
        [(path.name, path.read_bytes().decode("latin-1")) for path in paths],
    )
    page.dispatch_event(f"#{section} .drop", "drop", {"dataTransfer": files})


def face_on(page, name):
    """The canvas's pixels, once it shows this person."""
    expect(page.locator("#person h2")).to_have_text(name)
    expect(page.locator("#people")).to_have_attribute("aria-busy", "false")
    return np.array(Image.open(BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int)


def skin_share(pixels):
    return (pixels[..., 0] > pixels[..., 2] + 25).mean()


def verdict(page):
    button(page, "Verify").click()
    expect(page.locator("#result")).to_be_visible()
    return page.locator("#verdict").inner_text()


def test_a_person_is_enrolled_by_camera_turned_verified_and_removed(page, service, photos):
    sign_in(page, service.tokens[Role.ADMIN])
    page.get_by_role("link", name="Enrol").click()
    button(page, "Use the camera").click()
    button(page, "Take a photo").click()
    expect(page.locator("#enrol .files img")).to_have_js_property("naturalWidth", 512)
    expect(page.locator("#enrol .files img")).to_be_visible()
    page.get_by_label("Name", exact=True).fill(NAME)
    page.get_by_label("How they agreed").fill("<b>form 12</b>")
    page.get_by_label("A twin").check()
    look(page, "enrol")
    button(page, "Enrol").click()

    front = face_on(page, NAME)
    assert skin_share(front) > 0.1
    assert page.locator("#enrol video").evaluate("(video) => video.srcObject") is None
    expect(page.locator("#consent")).to_have_text("<b>form 12</b>")
    look(page, "people")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 80, box["y"] + 200)
    page.mouse.up()
    assert np.abs(face_on(page, NAME) - front).mean() > 5

    button(page, "Verify a photo").click()
    choose(page, "verify", photos["turned"])
    assert re.match(rf"Match\s+The photo shows .{re.escape(NAME)}", verdict(page))
    expect(page.locator("[data-picture=relit]")).to_have_js_property("naturalWidth", 256)
    look(page, "match")
    choose(page, "verify", photos["both"])
    expect(page.locator("#result")).to_be_hidden()
    assert "2 faces" in verdict(page)
    page.locator("#verify").get_by_label("Which face").fill("1")
    assert verdict(page).startswith("No match")
    look(page, "no-match")

    page.get_by_role("link", name="People").click()
    face_on(page, NAME)
    button(page, "Remove").click()
    look(page, "remove")
    button(page, "Erase").click()
    expect(page.locator("#names li")).to_have_text(["eileen", "grace"])
    assert [entry.subject for entry in service.gallery.list()] == ["eileen", "grace"]


def test_a_dropped_scan_is_enrolled_with_its_texture(page, service, tmp_path):
    write_scan(tmp_path / "face.obj", service.gallery.export("grace"))
    sign_in(page, service.tokens[Role.ADMIN])
    page.get_by_role("link", name="Enrol").click()
    drop(page, "enrol", tmp_path.iterdir())
    page.get_by_label("Name", exact=True).fill("grace")
    button(page, "Enrol").click()
    expect(page.locator("#enrol .problem")).to_contain_text("enrolled already")
    look(page, "scan")
    page.get_by_label("Name", exact=True).fill("scanned")
    page.get_by_label("A twin").check()
    button(page, "Enrol").click()
    textured = face_on(page, "scanned")
    page.get_by_label("Show the shape alone").check()
    assert skin_share(textured) > 0.1 > skin_share(face_on(page, "scanned")) / 2
    look(page, "shape")


def test_a_photo_is_compared_before_and_after_shadow_removal(page, service, photos):
    sign_in(page, service.tokens[Role.ADMIN])
    page.get_by_role("link", name="Shadows").click()
    choose(page, "shadows", photos["blank"])
    expect(page.locator("#shadows .problem")).to_contain_text("No face found")
    choose(page, "shadows", photos["turned"])
    page.get_by_role("slider").fill("45")
    expect(page.locator("#before")).to_have_css("clip-path", re.compile("55%"))
    for side in ("#before", "#after"):
        expect(page.locator(side)).to_have_js_property("naturalWidth", 256)
    look(page, "shadows")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_role("heading", name="POST /v1/verify")).to_be_visible()
    look(page, "reference")


def test_the_verifying_token_s_page_shows_only_the_decision(page, service, photos):
    sign_in(page, "wrong €")
    expect(page.locator("#sign-in .problem")).to_contain_text("not one of")
    look(page, "sign-in")
    page.get_by_label("Open a token file").set_input_files(f"{service.gallery.path}.verify-token")
    page.get_by_label("Who should it be?").fill("grace")
    choose(page, "verify", photos["grace"])
    assert verdict(page).startswith("Match")
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator("#evidence")).to_be_hidden()
    button(page, "Sign out").click()
    expect(page.locator("#sign-in")).to_be_visible()
