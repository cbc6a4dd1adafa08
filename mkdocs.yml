# `make docs` builds the manual into build/site/. It loads nothing from other hosts.
site_name: kgmerge
site_dir: build/site
strict: true
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]
watch: [README.md, CHANGELOG.md]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  # Mermaid diagrams stay as text, since the theme would fetch their renderer.
  - pymdownx.superfences:
      preserve_tabs: true
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

# A page that is not listed joins the section named for its folder, or else "More".
nav:
  - Start: [index.md, tutorial.md, ideas.md]
  - Recipes:
      - recipes/lab-table.md
      - recipes/map-ids.md
      - recipes/from-koza.md
      - recipes/from-kgx.md
      - recipes/open-edition.md
      - recipes/ci.md
      - recipes/train-a-model.md
      - recipes/cluster.md
      - errors.md
  - Inputs: [project-file.md, inputs.md, ontologies.md, urls.md, transformers.md, tables.md, ingests.md]
  - The graph: [identity.md, merging.md, filters.md, closure.md]
  - Releases: [qc.md, checking.md, explain-and-diff.md, exports.md, training.md, editions.md, python-api.md, releases.md]
  - Running: [command-line.md, rebuilds.md, dagster.md, scaling.md, performance.md]
  - Reference: [reference/settings.md, reference/commands.md]
  - Project: [changelog.md, development.md]
