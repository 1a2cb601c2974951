import pytest

import hutch


def test_a_relative_log_stays_where_the_client_was_made(home, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with hutch.Client(audit_log="audit.log") as client:
        monkeypatch.chdir("elsewhere")
        assert client.run("true", "bash").success
    assert len((tmp_path / "audit.log").read_text().splitlines()) == 1
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("allowed", ["./granted", ["./granted"]])
def test_a_relative_grant_stays_where_the_client_was_made(home, tmp_path, monkeypatch, allowed):
    first, second = tmp_path / "granted/in.txt", tmp_path / "elsewhere/granted/in.txt"
    for file in first, second:
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.chdir(tmp_path)
    with hutch.Client(allow_paths=allowed) as client:
        monkeypatch.chdir("elsewhere")
        assert client.run("true", "bash", files=[{"source": first}]).success
        with pytest.raises(hutch.InvalidJobError, match="allow"):
            client.run("true", "bash", files=[{"source": second}])
