import re

import pytest
from building import REPOSITORY

from kgmerge_assets.project.project import validated
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.system.yaml_text import parse_settings


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


@pytest.mark.parametrize("name", ["merging.md", "filters.md", "project-file.md"])
def test_each_example_is_a_valid_project(name):
    examples = [parse_settings(text.encode()) for text in re.findall(r"```yaml\n(.*?)```", page(name), re.DOTALL)]
    assert examples
    for example in examples:
        assert validated(example, name).model_fields_set == set(example)


def test_the_table_of_keys_is_complete():
    table = page("project-file.md").split("## Keys")[1].split("\n## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == sorted(Settings.model_fields)
