"""No password or token of a URL is shown or published. No URL here is ever fetched."""

import pytest
from building import kgmerge, write_project

from kgmerge_assets.model.secrets import secrets_in, without_secrets

URL = "https://me:s3cret@127.0.0.1/x?token=s3cret"
FILES = {
    "n.tsv": "id\nA:1\n",
    "lab.py": "from kgmerge_assets import GraphTransformer\nclass Lab(GraphTransformer):\n"
    "    def transform_nodes(self, df, **kwargs):\n        assert 's3cret' in kwargs['urls'][0]\n        return df\n",
}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see 'https://u:pw@h.org/a?token=t'.", "see 'https://h.org/a'."),
        ("/work/https:/u:pw@h.org/a: absent", "/work/https:/h.org/a: absent"),
        ("https//u:pw@h.org/a", "https//h.org/a"),
        ("postgresql://u:p/w@db/a", "postgresql://db/a"),
        ("https://u:12/34@h.org/a", "https://h.org/a"),
        ("https://u:p@w/x@h.org/a", "https://h.org/a"),
        ('https://u:p "w@h.org/a b', "https://h.org/a b"),
        ("https://token@h.org/a#access_token=t", "https://h.org/a"),
        ("sc://h:15002/;token=t", "sc://h:15002/"),
        ("https://proxy.org/https://u:pw@h.org/a", "https://proxy.org/https://h.org/a"),
        ("https://h.org/article?id=10.1/x&key=t", "https://h.org/article?id=10.1/x"),
        ("https://h.org:8080/pkg@1.2.3/a@b.tsv", None),
        ("https://h.org: no answer. Write to a@b.org", None),
        ("http://www.w3.org/2004/02/skos/core#exactMatch and https://h.org/?gene=", None),
    ],
)
def test_a_url_in_any_text_loses_only_its_secrets(text, shown):
    assert without_secrets(text) == (shown or text)


def test_secrets_are_found_among_arguments():
    arguments = {"api_key": "first", "urls": ["https://u:sec%21ond@h.org/a?id=public&sig=third"], "name": "plain"}
    assert set(secrets_in(arguments)) == {"first", "sec%21ond", "sec!ond", "third"}


@pytest.mark.parametrize(
    "settings",
    [
        {"discover": URL},
        {"discover": " s3://me:s3/cret@bucket/x"},
        {"gates": {"qc_expect": URL}},
        {"output": URL},
        {URL: 1},
        {"sources": {URL: {"nodes": "n.tsv"}}},
        {"sources": {"a": {"nodes": "n.tsv", "transformer": URL}}},
        {"sources": {"a": {"nodes": URL.replace("://", ":/")}}},
        {"core": URL},
    ],
)
def test_a_misplaced_url_is_not_printed(tmp_path, settings):
    done = kgmerge("build", write_project(tmp_path, FILES, **{"sources": {"a": {"nodes": "n.tsv"}}} | settings))
    assert done.exit_code
    assert "cret" not in done.output


def test_no_file_of_a_build_holds_a_secret(tmp_path):
    transformer = {"object": "lab.Lab", "kwargs": {"urls": [URL], "password": "s3cret"}}
    source = {"nodes": "n.tsv", "transformer": transformer, "url": URL, "citation": f"See {URL}"}
    done = kgmerge("build", write_project(tmp_path, FILES, sources={"a": source}, url=URL, description=URL))
    assert done.exit_code == 0, done.output
    files = [each for each in (tmp_path / "build").rglob("*") if each.is_file()]
    assert [each.name for each in files if b"s3cret" in each.read_bytes()] == []
    assert b"https://127.0.0.1/x" in (tmp_path / "build/release/manifest.json").read_bytes()


def test_a_variable_reaches_object_storage_and_a_transformer_and_no_error_quotes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "s3cret")
    code = FILES["lab.py"].replace("return df", "raise ValueError(kwargs['urls'][0].split('/')[3] + ' is wrong')")
    files = {"s3cret/n.tsv": FILES["n.tsv"], "lab.py": code}
    transformer = {"object": "lab.Lab", "kwargs": {"urls": ["https://127.0.0.1/${LAB_KEY}/x"]}}
    source = {"nodes": f"file://{tmp_path}/${{LAB_KEY}}/*.tsv", "transformer": transformer}
    done = kgmerge("build", write_project(tmp_path, files, sources={"a": source}))
    assert "${LAB_KEY} is wrong" in done.output and "s3cret" not in done.output
