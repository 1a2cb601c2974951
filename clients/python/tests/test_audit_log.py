import hutch


def test_a_relative_log_stays_where_the_client_was_made(home, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with hutch.Client(audit_log="audit.log") as client:
        monkeypatch.chdir("elsewhere")
        assert client.run("true", "bash").success
    assert len((tmp_path / "audit.log").read_text().splitlines()) == 1
    assert list((tmp_path / "elsewhere").iterdir()) == []
