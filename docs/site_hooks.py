"""MkDocs hooks that make a site of pages which are written to be read in the repository."""

import re
from pathlib import Path, PurePosixPath

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

DOCS = Path(__file__).resolve().parent
REPOSITORY = DOCS.parent
LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[^)]*|)\)")
# The pages outside docs/, with their names in the site.
OUTER_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, name in OUTER_PAGES.items():
        files.append(File.generated(config, name, content=(REPOSITORY / source).read_text("utf-8")))
    _list_new_pages(files, config.nav)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written for the repository. One to a file that exists, but is not in the site, becomes plain text."""
    folder = REPOSITORY if page.file.src_uri in OUTER_PAGES.values() else (DOCS / page.file.src_uri).parent

    def for_the_site(link: re.Match[str]) -> str:
        target = (folder / link["path"]).resolve()
        if not target.exists():
            # MkDocs reports it.
            return link[0]
        if target.parent == REPOSITORY and target.name in OUTER_PAGES:
            target = DOCS / OUTER_PAGES[target.name]
        if not target.is_relative_to(DOCS):
            return link["text"]
        path = get_relative_url(target.relative_to(DOCS).as_posix(), page.file.src_uri)
        return f"[{link['text']}]({path}{link['anchor']})"

    return LINK.sub(for_the_site, markdown)


def _list_new_pages(files: Files, navigation: list[dict[str, list[str]]]) -> None:
    sections = {title: pages for section in navigation for title, pages in section.items()}
    listed = {page for pages in sections.values() for page in pages}
    for file in files.documentation_pages():
        if file.src_uri not in listed:
            title = PurePosixPath(file.src_uri).parent.name.capitalize() or "More"
            if title not in sections:
                navigation.append({title: sections.setdefault(title, [])})
            sections[title].append(file.src_uri)
