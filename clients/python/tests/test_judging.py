import pytest

import hutch

pytestmark = pytest.mark.usefixtures("home")


def test_a_case_has_its_verdict_and_the_error_has_its_traceback():
    cases = [
        {"name": "right", "stdin": b"4", "expected_stdout": b"0.25"},
        {"name": "zero", "stdin": "0"},
        {"stdin": "2", "expected_stdout": "0.6"},
    ]
    result = hutch.run("print(1 / int(input()) + 1e-9)", cases=cases, tolerance=1e-6, total_timeout=200)
    assert [(case.name, case.passed) for case in result.cases] == [("right", True), ("zero", False), (None, False)]
    assert "ZeroDivisionError" in result.error and result.error.endswith(result.message)
    assert result.cases[2].difference == {"line": 1, "column": 1, "expected": "0.6", "actual": "0.500000001"}
    assert result.passed is None
    assert hutch.run("exit()", test_code="pass").reason == "tests_unfinished"


def test_a_checker_is_code_a_dict_or_a_file(tmp_path):
    points = "import sys; print('points', open('points').read(), file=sys.stderr); sys.exit(7)"
    [case] = hutch.run("pass", cases=[{}], checker={"code": points, "files": {"points": "0.5"}, "memory": "64m"}).cases
    assert (case.score, case.checker_message) == (0.5, "points 0.5")
    assert hutch.run("print(input())", cases=[{}], interactor="assert input('a\\n') == 'a'").success
    (tmp_path / "verdict.h").write_bytes(b"#define VERDICT 1 /* \xe9 */\r\n")
    (tmp_path / "check.c").write_text('#include "verdict.h"\nint main(void) { return VERDICT; }', encoding="utf-16")
    assert hutch.run("pass", cases=[{}], checker=tmp_path / "check.c").reason == "wrong_answer"
    with pytest.raises(hutch.InvalidJobError, match="code 9") as raised:
        hutch.run("pass", cases=[{}], checker="exit(9)")
    assert raised.value.reason == "checker"


def test_cases_from_a_folder(tmp_path):
    (tmp_path / "more").mkdir()
    for name, text in {"10.in": "a", "10.out": "b", "2.IN": "a", "2.ans": "a", "more/1.in": "", "._3.in": ""}.items():
        (tmp_path / name).write_text(text)
    with hutch.Client(allow_paths=[tmp_path]) as client:
        with pytest.raises(hutch.InvalidJobError, match="more/1.in"):
            client.run("pass", cases=tmp_path)
        (tmp_path / "more/1.ans").touch()
        result = client.run(command=["cat"], cases=tmp_path)
    assert [(case.name, case.passed) for case in result.cases] == [("2", True), ("10", False), ("more/1", True)]
