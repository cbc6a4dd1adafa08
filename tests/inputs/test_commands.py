"""Sources that are commands, and the random edge ids that they give."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from building import build, kgmerge, rebuild, write_files, write_project
from dagster_ui import ui_of

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import load_project
from kgmerge_assets.publish.input_versions import stamps_digest

INGEST = """
import json, pathlib, sys, uuid
output = pathlib.Path(sys.argv[1].removeprefix("--out="))
with open("../runs.log", "a") as log:
    print(json.dumps(sys.argv[2:]), file=log)
for folder in (".venv", "__pycache__"):
    pathlib.Path(folder).mkdir(exist_ok=True)
    pathlib.Path(folder, "made").write_text(str(uuid.uuid4()))
genes = pathlib.Path("genes.txt").read_text().split()
(output / "x_nodes.tsv").write_text("\\n".join(["id", *genes]))
edges = (f"{uuid.uuid4()}\\t{genes[0]}\\tbiolink:affects\\t{gene}" for gene in genes[1:])
(output / "x_edges.tsv").write_text("\\n".join(["id\\tsubject\\tpredicate\\tobject", *edges]))
print("wrote 100% of", *sys.argv[2:])
"""
FILES = {"lab/ingest.py": INGEST, "lab/genes.txt": "G:1 G:2 G:3", "other_nodes.tsv": "id\nG:9\n"}
OTHER = {"other": {"nodes": "other_nodes.tsv"}}
# It starts a process of its own, and both then wait.
SLOW = """
import os, pathlib, subprocess, sys, time
child = subprocess.Popen(["sleep", "600"])
print("working")
pathlib.Path("../new").write_text(f"{os.getpid()} {child.pid}")
os.rename("../new", "../pids")
time.sleep(600)
"""


def lab(*words, **keys):
    command = [sys.executable, "ingest.py", "--out={output}", *words]
    return {"lab": {"command": command, "folder": "lab", "inputs": "lab/**"} | keys}


def runs(folder):
    return list(map(json.loads, (folder / "runs.log").read_text().splitlines()))


def eventually(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("Gave up waiting.")


def have_ended(folder):
    states = (Path(f"/proc/{pid}/stat") for pid in (folder / "pids").read_text().split())
    try:
        return all(not state.exists() or ") Z " in state.read_text() for state in states)
    except OSError:
        return False


def test_a_command_runs_only_when_it_or_an_input_changes_and_random_ids_change_nothing(tmp_path):
    write_project(tmp_path, FILES, sources=lab(), edge_ids="derive")
    stamps = stamps_digest(load_project(tmp_path))
    assert "raw_sources [lab]" in kgmerge("status", tmp_path).output and not (tmp_path / "runs.log").exists()
    first = rebuild(tmp_path)
    edges = first.rows("select * from edges order by object")
    assert first.column("select distinct _file from edges") == ["output of lab/x_edges.tsv"] and len(edges) == 2
    assert rebuild(tmp_path).rebuilt == set() and stamps_digest(load_project(tmp_path)) == stamps

    write_files(tmp_path, {"lab/ingest.py": INGEST + "# A comment."})
    assert "lab/ingest.py changed" in kgmerge("status", tmp_path).output and len(runs(tmp_path)) == 1
    assert stamps_digest(load_project(tmp_path)) != stamps
    second = rebuild(tmp_path)
    assert {stage for stage, _ in second.rebuilt} == {"command_outputs", "raw_sources", "release"}
    assert second.rows("select * from edges order by object") == edges
    rebuild(tmp_path, force=True)
    assert len(runs(tmp_path)) == 3


def test_an_upgrade_does_not_run_it_again_and_the_other_keys_apply(tmp_path, monkeypatch):
    build(tmp_path, FILES, sources=lab())
    monkeypatch.setattr("kgmerge_assets.incremental.stage.code_version", lambda: "later")
    steps = {"constants": {"agent_type": "manual_agent"}}
    built = build(tmp_path, {}, sources=lab(transform_edges=steps, edge_ids="derive"))
    assert built.rows("select agent_type, id[:9] from edges") == [("manual_agent", "urn:uuid:")] * 2
    assert len(runs(tmp_path)) == 1


def test_the_report_suggests_derived_ids_until_they_are_set(tmp_path):
    def hints(**settings):
        built = rebuild(write_project(tmp_path, FILES, sources=lab(), **settings), force=True)
        advice = json.loads(built.layout.report_data.read_bytes())["advice"]
        return [(advised["count"], advised["hint"][:15]) for advised in advice if "edge_ids" in advised["hint"]]

    assert [hints(), hints(), hints(edge_ids="derive")] == [[], [(2, "The ids of lab ")], []]


def test_words_stay_words(tmp_path):
    folder = tmp_path / "a b; $(touch x) '[1]' {output}"
    words = [
        "two words",
        "$HOME",
        "${HOME}",
        "*",
        "; touch y",
        "`id`",
        "",
        "{other}",
        "a\nb",
        "~",
        "True",
        "010",
        "null",
    ]
    write_project(folder, FILES, sources={"$(touch z) *": lab(*words)["lab"]})
    file = folder / "kgmerge.yaml"
    file.write_text(file.read_text().replace("'True'", "True").replace("'010'", "010").replace("'null'", "null"))
    assert rebuild(folder).column("select count(*) from edges") == [2]
    assert runs(folder) == [words]


def test_it_runs_once_for_all_editions_and_no_argument_is_published(tmp_path):
    editions = {"all": {"dangling": "keep"}, "open": {"licenses": "CC0-1.0"}}
    sources = lab("-p", "hunter2") | {"other": OTHER["other"] | {"license": "CC0-1.0"}}
    built = rebuild(write_project(tmp_path, FILES, sources=sources, editions=editions), force=True)
    assert len(runs(tmp_path)) == 1
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / "build").rglob("*") if file.is_file())
    assert "lab/genes.txt" in built.layout.manifest.read_text()
    for name in editions:
        manifest = (built.folder / "editions" / name / "manifest.json").read_text()
        assert [word for word in (sys.executable, "lab/**", "genes.txt", '"folder"') if word in manifest] == []
        assert ("x_edges.tsv" in manifest) == (name == "all")


def test_the_ui_has_its_output_and_a_failure_turns_only_its_source_red(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "sesame")
    words = "--password", "hunter2", "--api-key=abcd1234", "https://me:letmein@example.org/x", "sesame"
    write_project(tmp_path, FILES | {"lab/ingest.py": INGEST + "sys.exit(3)"}, sources=lab(*words) | OTHER)
    with ui_of(tmp_path) as ui:
        run = ui.rebuild()
        red = ui.red_partitions()
        assert "raw_sources[lab]" in red and all(name.endswith("[lab]") for name in red)
        assert not (tmp_path / "build/release").exists()
        shown = "wrote 100% of --password *** --api-key=*** https://example.org/x ***"
        assert f"exit status 3. Its last lines:\n  {shown}" in ui.errors(run)[0]["message"]
        assert f"lab: {shown}" in [entry.user_message for entry in ui.instance.all_logs(run.run_id)]


@pytest.mark.parametrize(
    ("script", "keys", "message"),
    [
        ("", {}, "left no KGX file"),
        ("import os; os.kill(os.getpid(), 9)", {}, "ended by a signal"),
        ("", {"command": ["koza transform", "{output}"]}, "koza transform cannot be run"),
        ("", {"command": ["./ingest.py", "{output}"]}, r"chmod \+x ./ingest.py"),
        ("", {"folder": "nowhere"}, "no folder nowhere"),
        ("", {"inputs": "absent.txt"}, "absent.txt: there is no such file"),
        ("import time; time.sleep(600)", {"timeout": 0.1}, "`timeout` of 0.1 s"),
    ],
)
def test_a_command_that_gives_nothing_fails_with_the_cause(tmp_path, script, keys, message):
    with pytest.raises(DataError, match=message):
        build(tmp_path, {"lab/ingest.py": script}, sources=lab(**keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "koza -o {output}"}, "list of words"),
        ({"command": ["koza", {"output": None}]}, "with those quotes"),
        ({"command": ["koza"]}, "among its words"),
        ({"inputs": []}, "needs `inputs`"),
        ({"command": []}, "are for a `command`"),
    ],
)
def test_mistakes_in_the_settings_are_named(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        load_project(write_project(tmp_path, {}, sources=lab(**keys)))


def test_a_warning_names_an_input_that_the_command_writes(tmp_path):
    write_project(tmp_path, FILES, sources=lab(inputs="."))
    assert "runs.log changed while the command of 'lab' ran" in kgmerge("build", tmp_path).output


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_build_stops_the_command_and_its_children(tmp_path, stop):
    write_project(tmp_path, {"lab/ingest.py": SLOW}, sources=lab())
    script = (
        "import building, pathlib, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "building.rebuild(pathlib.Path(sys.argv[1]))"
    )
    path = os.pathsep.join(sys.path)
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], env=os.environ | {"PYTHONPATH": path}) as process:
        try:
            eventually((tmp_path / "pids").exists)
            process.send_signal(stop)
            process.wait(60)
        finally:
            process.kill()
    eventually(lambda: have_ended(tmp_path))
