site_name: fastsvm
site_description: Exact support vector machines, many times faster, with a certificate on every fit
site_dir: build/manual
use_directory_urls: false # so that the pages open from a disk, with no server
strict: true
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Quick start: index.md
  - Tutorial:
      - Set up: tutorial/index.md
      - tutorial/1-separable.md
      - tutorial/2-hard-margin.md
      - tutorial/3-soft-margin.md
      - tutorial/4-dual.md
      - tutorial/5-feature-maps.md
      - tutorial/6-kernel-trick.md
      - tutorial/7-kernels.md
      - tutorial/8-mercer.md
      - tutorial/9-other-machines.md
      - tutorial/10-cross-validation.md
      - tutorial/11-selection.md
  - How to:
      - how-to/existing-script.md
      - how-to/tune.md
      - how-to/text.md
      - how-to/imbalanced.md
      - how-to/large-data.md
      - how-to/gpu.md
      - how-to/ship.md
      - how-to/certificate.md
      - how-to/own-kernel.md
      - how-to/shell.md
      - how-to/pictures.md
  - Reference:
      - Contents: reference/index.md
      - reference/migration.md
      - reference/svms.md
      - reference/linear.md
      - reference/certificate.md
      - reference/margins.md
      - reference/probabilities.md
      - reference/kernels.md
      - reference/other-machines.md
      - reference/validation.md
      - reference/gpu.md
      - reference/patch.md
      - reference/commands.md
      - reference/tables.md
      - reference/files.md
      - reference/exports.md
      - reference/onnx.md
  - API:
      - Machines: api/machines.md
      - Kernels: api/kernels.md
      - Validation: api/validation.md
      - Files and pictures: api/files.md
  - About:
      - Performance: performance.md
      - Limits and compatibility: limits.md
      - Architecture: architecture.md
      - Testing: testing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from the network
  navigation_depth: 2
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/docstrings.py]
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
