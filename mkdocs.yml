# For Zensical, which docs/build.py runs.
site_name: crowdbayes
docs_dir: build/docs
theme:
  font: false # the site loads nothing from elsewhere
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
nav:
  - Home: index.md
  - tutorial.md
  - Guides: [citizen-science.md, camera-traps.md, machine-learning.md, agreement.md, language-models.md, damage-mapping.md, crowd-kit.md, papers.md]
  - Kinds of answer: [classes.md, surveys.md, numbers.md, marks.md, spans.md, text.md, rankings.md]
  - Go further: [campaigns.md, service.md, platforms.md, totals.md, certificates.md, machines.md, neural.md, scale.md]
  - Explanations: [consensus.md, methods.md, benchmarks.md, limits.md, privacy.md]
  - Reference: [glossary.md, api.md, commands.md, formats.md, architecture.md, CHANGELOG.md]
