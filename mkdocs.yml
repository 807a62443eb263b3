site_name: crowdbayes
hooks: [docs/front_page.py]
exclude_docs: |
  *.py
  __pycache__
theme:
  name: material
  font: false # the site loads nothing from elsewhere
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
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
  - Start:
      - Tutorial: tutorial.md
      - Camera traps: camera-traps.md
      - Labels for machine learning: machine-learning.md
      - Agreement among coders: agreement.md
      - Language models: language-models.md
      - Damage mapping: damage-mapping.md
      - From crowd-kit: crowd-kit.md
  - Labels:
      - Which model: models.md
      - Surveys and workflows: surveys.md
      - Grades and numbers: numbers.md
      - Points and boxes: marks.md
      - Machines: machines.md
      - BCCNet: neural.md
      - Maps: maps.md
      - Sound: sound.md
      - Totals: totals.md
      - Past one machine: scale.md
  - Fewer answers:
      - Campaigns: campaigns.md
      - The service: service.md
      - Platforms: platforms.md
      - Certificates: certificates.md
  - Look up:
      - Reference: reference.md
      - API: api.md
      - Formats: formats.md
      - Consensus: consensus.md
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - Limits: limits.md
      - Personal data: privacy.md
      - Architecture: architecture.md
      - Adding a kind: kinds.md
      - Changelog: CHANGELOG.md
