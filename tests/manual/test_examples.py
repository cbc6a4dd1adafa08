"""Every example in the README and under docs/ is valid. `manual_pages` says how to mark a block that is no example."""

import json
import re

import click
import duckdb
import pytest
from jsonschema import Draft7Validator
from manual_pages import BLOCK, PAGES, Example, examples, kgmerge_calls, text_of, transcript

from kgmerge_assets.cli import main
from kgmerge_assets.project.project import validated
from kgmerge_assets.settings.json_schema import project_schema
from kgmerge_assets.system.yaml_text import parse_settings

SCHEMA = Draft7Validator(project_schema())


def check_project(example):
    settings = parse_settings(example.text.encode())
    assert isinstance(settings, dict), "If this is no project file, mark it as `manual_pages` says."
    # A part of a project may leave out the sources that it is about.
    validated({"discover": "sources"} | settings, str(example))
    SCHEMA.validate(settings)


def parse_call(arguments):
    if arguments[0] not in ("--help", "--version"):
        with click.Context(main) as context:
            name, command, rest = main.resolve_command(context, arguments)
            command.make_context(name, [word for word in rest if word != "--help"], context)


def check_shell(example):
    is_transcript = example.language == "console"
    lines = (
        [line for line, _ in transcript(example)] if is_transcript else example.text.replace("\\\n", " ").split("\n")
    )
    for line in lines:
        for arguments in kgmerge_calls(line):
            parse_call(arguments)


CHECKS = {
    "yaml": check_project,
    "sh": check_shell,
    "console": check_shell,
    "python": lambda example: compile(example.text, str(example), "exec"),
    "sql": lambda example: duckdb.extract_statements(example.text),
    "json": lambda example: json.loads(example.text),
}
# Rows, output and pictures, and files of other tools.
NOT_CODE = {"", "text", "tsv", "csv", "jsonl", "mermaid", "toml", "turtle", "cypher", "sparql"}


@pytest.mark.parametrize("example", [block for block in examples(*PAGES) if block.language not in NOT_CODE], ids=str)
def test_an_example_is_valid(example):
    assert example.language in CHECKS, f"Give the block one of these languages: {', '.join(CHECKS)}, text."
    CHECKS[example.language](example)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_options_in_sentences_exist(page):
    for call in re.findall(r"`kgmerge ([a-z][^`]*)`", BLOCK.sub("", text_of(page))):
        name = call.split()[0]
        assert name in main.commands, call
        known = {"--help", *(spelling for option in main.commands[name].params for spelling in option.opts)}
        assert set(re.findall(r"(?<=[\s\[])--?[a-z][\w-]*", call)) <= known, call


@pytest.mark.parametrize(
    ("language", "text", "message"),
    [
        ("yaml", "exports: {format: tsv}", "unknown key 'format'"),
        ("sh", "cd graph && kgmerge biuld", "No such command"),
        ("sh", 'echo "$(kgmerge status --jsno)"', "No such option"),
        ("console", "$ kgmerge merge \\\n  --skip-pruning\nDone.", "No such option"),
        ("console", "$ kgmerge rollback > log  # no version", "(?i)missing"),
        ("python", "print(", "never closed"),
        ("sql", "select from where", "(?i)syntax error"),
    ],
)
def test_a_wrong_example_is_caught(language, text, message):
    with pytest.raises(Exception, match=message):
        CHECKS[language](Example("page.md", 1, language, text))
