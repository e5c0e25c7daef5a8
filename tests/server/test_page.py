"""The page in headless Chromium. Screenshots go to the folder that RELIT_SCREENSHOTS names."""

import re
import shutil
from base64 import b64encode
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from browsing import (
    DESKTOP,
    PHONE,
    button,
    choose,
    drop,
    face_on,
    field,
    go,
    held,
    look,
    shown,
    skin_share,
    tab_to,
    words,
)
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from relit.io.colour import to_integers
from relit.io.photo import encode_png, read_photo
from relit.io.scan import write_scan
from relit.server.tokens import Role
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
NAME = '<img src=x onerror="alert(1)"> Zoë/../李'
TURN = ["Look ahead", "Turn slowly to your left", "Turn slowly to your right", "Done"]
HOLD_LONG_TIMERS = """() => {
    const usual = setTimeout;
    setTimeout = (run, ms) => (ms > 5000 ? void (window.later = run) : usual(run, ms));
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def tab(shared_service):
    """One tab in Los Angeles, whose user refuses it the camera."""
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream=deny",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu-compositing",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        place = {"locale": "en-GB", "timezone_id": "America/Los_Angeles"}
        tab = browser.new_page(reduced_motion="reduce", **place)
        tab.set_default_timeout(PATIENCE_MS)
        tab.goto(shared_service.url)
        yield tab


@pytest.fixture
def page(tab, service):
    """Fails the test on a script's error, a breach of policy, or a request to another site."""
    faults = []

    def note(text):
        if not text.startswith(("Failed to load resource", service.url, f"blob:{service.url}")):
            faults.append(text)

    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda message: message.type == "error" and note(message.text),
        "request": lambda request: note(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size(DESKTOP)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def visit(page, service):
    """`visit("enrol")` loads that part anew, with the administrator's token or another."""

    def load(part, token=service.tokens[Role.ADMIN]):
        page.evaluate(
            """([part, token]) => {
                sessionStorage.setItem("token", token);
                history.replaceState(null, "", `/#${part}`);
            }""",
            [part, token],
        )
        page.reload()
        expect(page.locator(f"#{part}")).to_be_visible()

    return load


@pytest.fixture(scope="module")
def heads(people):
    """Synthetic views of Eileen turning, and of Grace from the front."""

    def view(name, yaw):
        pose = Pose.looking(256, yaw=yaw, side_mm=280)
        file = BytesIO()
        pixels = to_integers(render(people[name].face, View(pose), (256, 256)))
        Image.fromarray(pixels).save(file, "JPEG", quality=95)
        return b64encode(file.getvalue()).decode()

    turning = {str(yaw): view("eileen", yaw) for yaw in range(-30, 31, 5)}
    return {"eileen": turning, "grace": {"0": view("grace", 0)}}


@pytest.fixture
def stage(page, heads):
    """`stage("eileen", "grace")` puts them before the camera. Only Eileen can turn her head."""

    def cast(*names):
        if not page.evaluate("'stage' in window"):
            page.evaluate(Path(__file__).with_name("stage_camera.js").read_text(), heads)
        page.evaluate("(cast) => void Object.assign(stage, {cast, obeys: 'eileen'})", list(names))

    return cast


def subjects(service):
    return [entry.subject for entry in service.gallery.list()]


def test_a_guided_turn_enrols_a_person_and_passes_the_live_check(page, visit, stage, service):
    service.gallery.remove("eileen")
    visit("enrol")
    stage("eileen")
    button(page, "Use the camera").click()
    expect(field(page, "Name")).to_be_focused()
    assert page.evaluate("stage.prompts")[1:] == TURN
    expect(page.locator("#camera li")).to_have_class(["done"] * 4)
    page.keyboard.type(NAME)
    field(page, "How they agreed").fill("<b>form 12</b>")
    look(page, "enrol")
    page.keyboard.press("Enter")

    front = face_on(page, NAME)
    assert skin_share(front) > 0.1
    expect(page.locator("#consent")).to_have_text("<b>form 12</b>")
    look(page, "people")
    page.locator("#person canvas").drag_to(page.locator("#names"))
    assert np.abs(face_on(page, NAME) - front).mean() > 5

    button(page, "Verify").click()
    button(page, "Use the camera").click()
    expect(shown(page, ".verdict")).to_contain_text(
        words(f"MatchThis is *{NAME}*.The live check passed")
    )
    expect(page.locator("[data-picture=relit]")).to_have_js_property("naturalWidth", 256)
    assert page.evaluate("stage.tracks.map((track) => track.readyState)") == ["ended"] * 2
    look(page, "match")


def test_a_door_identifies_the_one_who_is_picked_and_then_forgets(page, visit, stage, service):
    visit("identify", service.gallery.tokens.add("lobby", "identify"))
    expect(page.locator("nav")).to_be_hidden()
    expect(button(page, "Use the camera")).to_be_focused()
    stage("eileen", "grace")
    page.evaluate(HOLD_LONG_TIMERS)
    page.keyboard.press("Enter")
    button(page, "Face 2 from the left").press("Enter")  # The picture is mirrored.
    expect(button(page, "Take a photo")).to_be_hidden()
    expect(shown(page, ".verdict")).to_contain_text(words("This is *eileen*.The live check passed"))
    assert not re.search(r"grace|\d", shown(page, ".result").inner_text())
    expect(page.locator(".verdict button")).to_have_count(0)
    look(page, "door")
    page.evaluate("later()")
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_door_leaves_no_photo_open_to_the_next_person(page, visit, service, photos):
    visit("identify", service.gallery.tokens.add("lobby", "identify", live=False))
    page.evaluate(HOLD_LONG_TIMERS)
    choose(page, {"both.png": photos["both"]})
    button(page, "Identify").click()
    expect(page.locator(".boxes button")).to_have_count(2)
    page.evaluate("later()")
    expect(shown(page, "dialog, .verdict, .files li")).to_have_count(0)


def test_a_photo_does_not_pass_a_door_that_demands_the_live_check(page, visit, service, photos):
    visit("verify", service.gallery.tokens.add("door", ["verify", "identify"]))
    expect(page.locator("nav a")).to_have_text(["Verify", "Identify"])
    page.set_viewport_size(PHONE)
    page.keyboard.type("grace")
    choose(page, {"grace.png": photos["grace"]})
    button(page, "Verify").click()
    expect(shown(page, ".verdict")).to_contain_text(re.compile("No decision.*Turn your head"))
    expect(shown(page, ".verdict")).to_be_in_viewport(ratio=1)


def test_a_result_and_its_photo_do_not_outlive_their_person(page, visit, stage, service, photos):
    visit("verify")
    stage("grace")
    field(page, "Who should it be?").fill("grace")
    choose(page, {"grace.png": photos["grace"]})
    button(page, "Verify").click()
    expect(shown(page, ".verdict")).to_contain_text("no live check")
    button(page, "Use the camera").click()
    expect(page.locator(".verdict, #verify .files li")).to_have_count(0)
    expect(page.locator("#camera h2")).to_have_text(TURN[1])
    look(page, "camera")
    button(page, "Take a photo").click()
    expect(shown(page, ".verdict h2")).to_have_text("Match")
    button(page, "Verify").click()
    expect(shown(page, ".problem")).to_contain_text("Use the camera")
    expect(page.locator(".verdict")).to_have_count(0)

    go(page, "Enrol")
    choose(page, {"grace.png": photos["grace"]})
    field(page, "Name").fill("grace")
    button(page, "Enrol").click()
    expect(shown(page, ".problem")).to_contain_text("is enrolled already")
    look(page, "taken")
    with held(page, "POST", "subjects"):
        button(page, "Replace their face").click()
        go(page, "Verify")
        choose(page, {"grace.png": photos["grace"]})
        button(page, "Verify").click()
        expect(shown(page, ".verdict h2")).to_have_text("Match")
    expect(page.locator("#elsewhere")).to_contain_text("is enrolled")
    expect(page.locator(".verdict")).to_have_count(0)
    service.gallery.remove("grace")  # So that her first record is put back.


def test_the_face_in_the_box_is_the_one_that_is_checked(page, visit, stage, photos):
    visit("identify")
    choose(page, {"both.png": photos["both"]})
    button(page, "Identify").click()
    expect(page.locator(".boxes button")).to_have_count(2)
    look(page, "faces")
    button(page, "Face 2 from the left").click()
    expect(shown(page, ".verdict")).to_contain_text(words("This is *grace*"))
    expect(shown(page, ".result td:first-child")).to_contain_text(["grace", "eileen"])
    look(page, "identified")

    go(page, "Verify")
    field(page, "Who should it be?").fill("grace")
    choose(page, {"both.png": photos["both"]})
    button(page, "Verify").click()
    button(page, "Face 1 from the left").click()
    expect(shown(page, ".verdict h2")).to_have_text("No match")

    # Two people at the camera: the mirrored picture has Grace on its left.
    stage("eileen", "grace")
    button(page, "Use the camera").click()
    left = button(page, "Face 1 from the left").bounding_box()
    assert left["x"] + left["width"] < DESKTOP["width"] / 2
    expect(page.locator(".boxes canvas")).to_have_css("scale", "-1 1")
    button(page, "Face 1 from the left").click()
    button(page, "Take a photo").click()
    button(page, "Face 1 from the left").click()
    expect(shown(page, ".verdict")).to_contain_text(words("This is *grace*"))


def test_the_file_at_fault_is_named_and_marked(page, visit, service, photos):
    service.gallery.remove("eileen")
    visit("enrol")
    files = {"a.png": "eileen", "b.png": "blank", "c.png": "grace"}
    choose(page, {name: photos[each] for name, each in files.items()})
    field(page, "Name").fill("new")
    marked = page.locator(".files li:has(.fault:visible) bdi")
    button(page, "Enrol").click()
    expect(shown(page, ".problem")).to_contain_text("b.png")
    expect(marked).to_have_text(["b.png"])
    look(page, "fault")
    button(page, "Leave out b.png").click()
    button(page, "Enrol").click()
    expect(shown(page, ".problem")).to_contain_text("c.png")
    expect(marked).to_contain_text(["c.png"])

    button(page, "Leave out c.png").click()
    choose(page, {"d.png": photos["both"]})
    button(page, "Enrol").click()
    button(page, "Face 1 from the left").click()
    expect(shown(page, ".done.message")).to_contain_text(words("*new* is enrolled"))
    assert service.gallery.verify("new", photos["turned"])


def test_a_scan_s_image_is_its_texture_unless_it_has_one(page, visit, service, data, tmp_path):
    write_scan(tmp_path / "whole.glb", service.gallery.export("grace"))
    lee = [data / "scans/lee" / name for name in ("LeePerrySmith.glb", "color.jpg")]
    visit("enrol")
    drop(page, [tmp_path / "whole.glb", lee[1]])
    expect(field(page, "What color.jpg is")).to_have_value("files")
    button(page, "Leave out whole.glb").click()
    drop(page, lee[:1])
    expect(field(page, "What color.jpg is")).to_have_value("texture")
    field(page, "Name").fill("lee")
    look(page, "scan")
    button(page, "Enrol").click()
    textured = face_on(page, "lee")
    field(page, "Show the shape alone").check()
    assert skin_share(textured) > 0.1 > skin_share(face_on(page, "lee")) / 2


def test_depth_is_recognised_and_its_camera_explained(page, visit, service, data, tmp_path):
    photo, depth = (data / "kinect/07RI3W42UF" / x for x in ("front0.png", "front0_depth.png"))
    np.save(tmp_path / "frame.npy", np.array(Image.open(depth)))
    visit("enrol")
    drop(page, [tmp_path / "frame.npy"])
    expect(field(page, "What frame.npy is")).to_have_value("depth")
    button(page, "Leave out frame.npy").click()
    choose(page, {"1.png": depth.read_bytes(), "2.png": photo.read_bytes()})
    expect(field(page, "What 1.png is")).to_have_value("depth")
    expect(field(page, "What 2.png is")).to_have_value("files")
    expect(shown(page, ".depth-camera")).to_contain_text("focal length")
    field(page, "Name").fill("kinect")
    field(page, "lens").fill("3.6, 3.6, 59, 74")
    button(page, "Enrol").click()
    expect(shown(page, ".problem")).to_contain_text("in pixels")
    look(page, "depth")
    field(page, "lens").fill("365 365  59 74 ")
    button(page, "Enrol").click()
    expect(shown(page, ".done.message")).to_contain_text("is enrolled")
    assert "kinect" in subjects(service)


def test_an_erasure_tells_its_outcome_whatever_is_clicked_meanwhile(page, visit, service):
    visit("people")
    failure = {"error": "unavailable", "message": "The disk is full."}
    for answer in ({"status": 503, "json": failure}, {}):
        page.get_by_role("radio", name="eileen").check()
        button(page, "Remove").click()
        look(page, "remove")
        with held(page, "DELETE", "subjects", **answer):
            button(page, "Erase").click()
            page.get_by_role("radio", name="grace").check()
            expect(shown(page, ".waiting").first).to_contain_text("Erasing")
        outcome = "Could not erase *eileen*. The disk is full." if answer else "*eileen* is erased."
        expect(shown(page, ".message:not(.waiting)")).to_have_text(words(outcome))
    expect(page.locator("#names label")).to_have_text(["grace"])
    expect(page.get_by_role("radio", name="grace")).to_be_focused()
    assert subjects(service) == ["grace"]


def test_the_keyboard_alone_finds_edits_and_erases_a_person(page, visit, service):
    service.gallery.edit("eileen", name="José Núñez")
    visit("people")
    page.get_by_role("radio", name="grace").check()
    field(page, "Find a name").focus()
    page.keyboard.type("nunez jose ")
    expect(page.locator("#names label")).to_have_text(["José Núñez"])
    expect(page.locator("#person")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator("#person h2")).to_have_text("José Núñez")
    tab_to(page, button(page, "Edit"))
    page.keyboard.press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.type("grace\n")
    expect(shown(page, ".problem")).to_contain_text("Someone else has that name")
    page.keyboard.type(" II")
    field(page, "Erase on").fill("2099-12-31")
    look(page, "edit")
    page.keyboard.press("Enter")
    expect(page.locator("#person h2")).to_have_text("grace II")
    expect(page.locator("#expires")).to_have_text("31 Dec 2099, 00:00")
    assert service.gallery.list()[1].expires == datetime(2099, 12, 31, 8, tzinfo=UTC)

    expect(button(page, "Edit")).to_be_focused()
    page.keyboard.press("Enter")
    expect(field(page, "Erase on")).to_have_value("2099-12-31")
    field(page, "Erase on").fill("")
    page.keyboard.press("Enter")
    expect(page.locator("#expires")).to_have_text("No date")
    tab_to(page, button(page, "Remove"))
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(field(page, "Find a name")).to_be_focused()
    expect(page.locator("#person")).to_be_hidden()
    assert subjects(service) == ["grace"]


def test_a_wait_has_words_and_loses_neither_focus_nor_typing(page, visit, service, photos):
    visit("enrol")
    choose(page, {"grace.png": photos["grace"]})
    field(page, "Name").fill("twin")
    field(page, "Erase on").fill("2099-12-31")
    button(page, "Enrol").press("Enter")
    expect(shown(page, ".problem")).to_contain_text("grace")
    assert not re.search("[`_]", shown(page, ".problem").inner_text())
    with held(page, "POST", "subjects"):
        button(page, "They are twins").press("Enter")
        expect(shown(page, ".waiting")).to_have_text(words("Enrolling *twin*…"))
        expect(button(page, "Enrol")).to_be_focused()
        page.keyboard.press("Enter")  # A second press sends nothing.
        field(page, "How they agreed").fill("form")
    expect(shown(page, ".done.message")).to_contain_text("not saved yet")
    page.keyboard.type(" 12")
    look(page, "late")
    button(page, "Save it for twin").click()
    expect(shown(page, ".done.message")).to_contain_text("is saved")
    twin = service.gallery.list()[-1]
    assert (twin.consent, twin.expires) == ("form 12", datetime(2099, 12, 31, 8, tzinfo=UTC))


def test_photos_are_added_to_a_person_and_the_log_shows_it(page, visit, service, photos):
    service.gallery.edit("eileen", name="Eileen C")
    visit("people")
    page.get_by_role("radio", name="Eileen C").check()
    button(page, "Add photos").click()
    choose(page, {"other.png": photos["grace"]})
    button(page, "Add").click()
    expect(shown(page, ".problem")).to_contain_text("other.png does not seem to show")
    look(page, "add")
    button(page, "Leave out other.png").click()
    mirrored = read_photo(photos["eileen"]).pixels[:, ::-1]
    choose(page, {"more.png": encode_png(mirrored)})
    button(page, "Add").click()
    expect(shown(page, ".done.message")).to_contain_text("added")

    service.gallery.verify("Eileen C", photos["grace"])
    button(page, "History").click()
    rows = page.locator("#log tbody tr")
    added = rows.filter(has_text="Add photos").first
    expect(added).to_contain_text(words("*Eileen C*Done*admin-token*"))
    look(page, "log")
    field(page, "Outcome").select_option("No match")
    today = page.evaluate("new Date().toLocaleDateString('sv')")
    page.get_by_label("To", exact=True).fill(today)
    button(page, "Show").click()
    expect(rows.filter(has_not_text="No match")).to_have_count(0)
    expect(rows.first).to_contain_text(words("Verify*Eileen C*No match"))
    with page.expect_download() as download:
        button(page, "Save as CSV").click()
    assert download.value.path().read_text().count("verify,no_match,Eileen C") == rows.count()


def test_a_token_is_shown_once_and_its_revoking_leads_back_to_sign_in(page, visit, service, photos):
    service.gallery.tokens.add("old", "identify")
    visit("tokens")
    field(page, "Name").fill("front door")
    field(page, "Demand the live check").uncheck()
    button(page, "Make the token").click()
    expect(field(page, "Copy the token")).to_be_focused()
    secret = field(page, "Copy the token").input_value()
    made = service.gallery.tokens.find(secret)
    assert (made.name, made.rights, made.live) == ("front door", ("verify",), False)
    look(page, "tokens")
    button(page, "Revoke old").click()
    button(page, "Revoke").click()
    expect(shown(page, ".rows bdi")).to_have_text(["front door"])
    assert service.gallery.tokens.list() == [made]
    go(page, "Shadows")
    expect(page.locator("#secret input")).to_have_value("")

    visit("verify", secret)
    service.gallery.tokens.revoke("front door")
    page.keyboard.type("grace")
    choose(page, {"grace.png": photos["grace"]})
    button(page, "Verify").click()
    expect(shown(page, "#sign-in .problem")).to_contain_text("revoked or replaced")
    look(page, "sign-in")
    page.keyboard.type("wrong €\n")
    expect(shown(page, ".problem")).to_contain_text("not one of")
    page.keyboard.type(service.gallery.tokens.add("graphs", "monitor") + "\n")
    expect(shown(page, ".problem")).to_contain_text("only reads metrics")
    page.get_by_label("Open a token file").set_input_files(f"{service.gallery.path}.verify-token")
    field(page, "Who should it be?").fill("grace")
    choose(page, {"grace.png": photos["grace"]})
    button(page, "Verify").click()
    expect(shown(page, ".verdict h2")).to_have_text("Match")
    expect(shown(page, "nav, .result img")).to_have_count(0)
    button(page, "Sign out").click()
    expect(page.locator("#sign-in")).to_be_visible()


def test_a_refused_camera_is_told_in_view_on_a_phone_with_a_way_on(page, visit):
    page.set_viewport_size(PHONE)
    visit("enrol")
    button(page, "Use the camera").click()
    expect(shown(page, ".problem")).to_contain_text("The camera is blocked")
    expect(shown(page, ".problem")).to_be_in_viewport(ratio=1)
    look(page, "blocked")
    with page.expect_file_chooser():
        button(page, "Choose a file").click()


def test_each_photo_s_shadows_start_in_the_middle(page, visit, photos, data):
    first, second = sorted((data / "shadows/input").iterdir())[:2]
    visit("shadows")
    choose(page, {"blank.png": photos["blank"]})
    expect(shown(page, ".problem")).to_contain_text("No face found")
    choose(page, {first.name: first.read_bytes()})
    page.get_by_role("slider").fill("95")
    expect(page.locator("#before")).to_have_css("clip-path", re.compile(" 5%"))
    choose(page, {"second.png": second.read_bytes()})
    expect(page.get_by_role("slider")).to_have_value("50")
    expect(page.locator("#before")).to_have_css("clip-path", re.compile("50%"))
    look(page, "shadows")
    choose(page, {"clear.png": photos["grace"]})
    expect(shown(page, ".done.message")).to_contain_text("No cast shadow")
    expect(page.locator("#lifted")).to_be_hidden()
    page.get_by_role("link", name="API", exact=True).click()
    expect(page.get_by_role("heading", name="POST /v1/verify")).to_be_visible()
    look(page, "reference")
