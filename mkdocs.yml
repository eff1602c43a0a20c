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
  - Moving from scikit-learn and LIBSVM: migration.md
  - Existing code, with no edits: existing-code.md
  - Guide:
      - The support vector machines: machines.md
      - Linear SVMs: linear.md
      - The certificate: certificate.md
      - Margins: margins.md
      - Probabilities: probabilities.md
      - Kernels: kernels.md
      - The other machines: other-machines.md
      - Validation: validation.md
      - On a GPU: gpu.md
      - Commands: commands.md
      - Tables: tables.md
      - Files: files.md
      - Shipping a model: shipping.md
      - ONNX: onnx.md
      - Pictures: pictures.md
  - Reference:
      - Machines: reference.md
      - Kernels: reference-kernels.md
      - Validation: reference-validation.md
      - Files and pictures: reference-files.md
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
