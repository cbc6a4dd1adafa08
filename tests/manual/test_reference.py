"""The pages under docs/reference/ say what the code does."""

import re
import runpy

from building import REPOSITORY

from kgmerge_assets.settings.json_schema import project_schema

PAGES = runpy.run_path(str(REPOSITORY / "docs" / "generate.py"))["pages"]()


def test_the_pages_are_current():
    outdated = [path.name for path, text in PAGES.items() if path.read_text("utf-8") != text]
    assert not outdated, "A setting or a command has changed. Run `make reference`, and commit docs/reference/."


def test_every_setting_and_option_is_described():
    rows = [line for text in PAGES.values() for line in text.splitlines() if line.startswith("| `")]
    assert [row for row in rows if row.endswith("|  |")] == [], "Give each a `description`, or a `help`."


def test_the_page_of_settings_has_every_key():
    schema, page = project_schema(), PAGES[REPOSITORY / "docs" / "reference" / "settings.md"]
    models = [form for model in (schema, *schema["$defs"].values()) for form in model.get("anyOf", [model])]
    # Biomapper's other spellings of a key have no default, and no row.
    keys = {key for model in models for key, value in model.get("properties", {}).items() if "default" in value}
    assert len(keys) > 100 and keys <= set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE))
