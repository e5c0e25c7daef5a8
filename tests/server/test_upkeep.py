"""The log, backups and metrics."""

import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from relit import Gallery


def samples(service):
    families = text_string_to_metric_families(service.admin.get("/metrics").text)
    return {(x.name, *sorted(x.labels.values())): x.value for f in families for x in f.samples}


def test_every_decision_and_change_is_logged_with_its_token(service, send, photos):
    door, boss = service.named("door", "verify", "identify"), service.named("boss", "administer")
    client, ada = service.stranger, {"subject": "ada"}
    form = {"data": {"allow_duplicate": True} | ada, "files": {"files": photos["eileen"]}}
    client.post("/v1/subjects", **form, headers=boss)
    send(client, "verify", "eileen", headers=door, **ada)
    send(client, "verify", "grace", headers=door, subject="a mistyped password")
    send(client, "identify", "grace", headers=door)
    send(service.door, "verify", "blank", **ada)
    send(service.admin, "explain", "grace", **ada)
    client.patch("/v1/subjects", params=ada, data={"name": "=Ada"}, headers=boss)
    client.delete("/v1/tokens", params={"name": "door"}, headers=boss)
    events = service.admin.get("/v1/log", params={"limit": 8}).json()
    assert [(e["token"], e["action"], e["subject"], e["outcome"]) for e in events] == [
        ("boss", "enroll", "=Ada", "done"),
        ("door", "verify", "=Ada", "match"),
        ("door", "verify", None, "no_match"),
        ("door", "identify", "grace", "match"),
        ("verify-token", "verify", "=Ada", "not_acquired"),
        ("admin-token", "verify", "=Ada", "no_match"),
        ("boss", "edit", "=Ada", "done"),
        ("boss", "token_revoke", None, "done"),
    ]
    query = {"token": "door", "outcome": "match", "subject": "=Ada", "since": events[0]["time"]}
    assert service.admin.get("/v1/log", params=query).json() == [events[1]]
    sheet = service.admin.get("/v1/log", params=query | {"format": "csv"})
    (row,) = csv.DictReader(io.StringIO(sheet.text))
    assert sheet.headers["content-type"].startswith("text/csv")
    assert row["time"] == events[1]["time"] and not row["subject"].startswith("=")


@pytest.mark.parametrize("key", [None, "a key for the copy"])
def test_a_backup_opens_whole_and_leaves_nothing_behind(service, photos, tmp_path, key):
    answer = service.admin.post("/v1/backup", data={"new_key": key} if key else None)
    (tmp_path / "copy.db").write_bytes(answer.content)
    assert (b"grace" in answer.content) == (key is None)
    with Gallery(tmp_path / "copy.db", key=key) as copy:
        assert copy.list() == service.gallery.list() and copy.verify("grace", photos["grace"])
    assert service.admin.post("/v1/backup", data={"new_key": ""}).status_code == 422
    assert service.admin.get("/v1/log?limit=1").json()[0]["action"] == "backup"
    assert not [each for each in service.gallery.path.parent.iterdir() if each.is_dir()]


def test_metrics_count_decisions_reasons_errors_and_time(start, send):
    service = start()
    before = samples(service)
    for photo in ("grace", "grace", "eileen", "blank", "both", "junk"):
        send(service.door, "verify", photo, subject="grace")
    send(service.door, "verify", "grace", subject="nobody")
    send(service.door, "verify", "grace", subject="grace", live=True)
    send(service.admin, "identify", "grace")
    service.stranger.get("/v1/grace")
    after = samples(service)
    grown = {key: value for key, value in after.items() if value != before.get(key, 0)}
    assert {key[1:]: x for key, x in grown.items() if key[0].endswith("_total")} == {
        ("match", "none", "verify"): 2,
        ("no_match", "none", "verify"): 2,
        ("no_face", "not_acquired", "verify"): 1,
        ("not_acquired", "several_faces", "verify"): 1,
        ("no_turn", "not_acquired", "verify"): 1,
        ("identify", "match", "none"): 1,
        ("bad_input",): 1,
        ("not_found",): 1,
    }
    assert all(key in before for key in after if key[0].endswith("_total"))
    assert after["relit_request_seconds_count", "verify"] == 8
    assert after["relit_request_seconds_sum", "verify"] > 0
    assert (after["relit_workers",], after["relit_queue_length",]) == (1, 0)
    text = service.admin.get("/metrics").text
    assert not any(name in text for name in ("grace", "eileen", "nobody", "verify-token"))
