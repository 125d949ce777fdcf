site_name: oneproj
site_dir: target/site
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  absolute_links: warn
  anchors: warn

theme:
  name: readthedocs

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            # From the source alone, so that no extension has to be built.
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            # Docstrings describe several arguments on one line, without types.
            docstring_options: { warnings: false }
            extensions: [.ci/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_signature: false
            show_source: false

nav:
  - index.md
  - Tutorials:
      - tutorials/scorecard.md
      - tutorials/tariff.md
      - tutorials/interactions.md
      - tutorials/glm.md
      - tutorials/gradient.md
      - tutorials/distance.md
  - Reference:
      - shape.md
      - rules.md
      - linear.md
      - scores.md
      - uncertainty.md
      - reports.md
      - metric.md
      - sets.md
      - scale.md
      - inputs.md
      - cli.md
      - python.md
      - api.md
      - model-file.md
      - migration.md
  - Method:
      - method.md
      - solvers.md
      - benchmarks/solvers.md
      - benchmarks/models.md
